"""Each module here has a Typer `app`, and is listed in `cli.COMMANDS`.

The commands of `typer.Typer()` are top-level, and `typer.Typer(name="policy")` is a group. Every module is
imported at each start, so each imports what is heavy inside its commands.
"""
