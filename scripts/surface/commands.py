"""The command line: its commands, with their arguments and flags."""

import typer.main

from searoom.cli import application
from searoom.examples import DEMOS


def commands(group=None, name="searoom"):
    """Each command under its whole name, groups included."""
    group = group or typer.main.get_command(application())
    yield name, group
    for word, command in sorted(getattr(group, "commands", {}).items()):
        if not command.hidden:
            yield from commands(command, f"{name} {word}")


def parameters(command):
    return [each for each in command.params if not getattr(each, "hidden", False)]


def is_flag(parameter):
    return parameter.opts[0].startswith("-")


def takes(parameter):
    """What follows a flag, or stands for an argument."""
    if getattr(parameter, "is_flag", False):
        return ""
    return parameter.metavar or parameter.name.upper()


def demo_options():
    return [(demo, option) for demo in DEMOS.values() for option in demo.options.values()]
