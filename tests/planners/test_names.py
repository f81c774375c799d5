from importlib import import_module

PACKAGES = ("", ".planners", ".search", ".harness", ".policy", ".middleware", ".models", ".memory")


def test_no_public_name_means_two_things():
    meanings = {}
    for package in (import_module(f"searoom{each}") for each in PACKAGES):
        for name in package.__all__:
            assert meanings.setdefault(name, getattr(package, name)) is getattr(package, name), name
