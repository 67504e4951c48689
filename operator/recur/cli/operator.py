"""`recur operator`."""

from dataclasses import fields
from typing import Any

import click

from recur.settings import Settings, Unusable
lazy from recur.app import run


def _options() -> list[click.Parameter]:
    bare: dict[str, Any] = {"is_flag": False, "flag_value": "true"}  # --suspend-all needs no value
    return [
        click.Option(
            [f"--{setting.name.replace('_', '-')}"],
            envvar=f"RECUR_{setting.name.upper()}",
            type=str,
            default=setting.metadata["default"],
            show_default=bool(setting.metadata["default"]),
            show_envvar=True,
            help=setting.metadata["help"],
            **bare if setting.type is bool else {},
        )
        for setting in fields(Settings)
    ]


def _parse(given: dict[str, str]) -> Settings:
    parsed: dict[str, Any] = {}
    for setting in fields(Settings):
        try:
            parsed[setting.name] = setting.metadata["parse"](given[setting.name].strip())
        except ValueError as error:
            raise Unusable(f"RECUR_{setting.name.upper()}: {error}") from None
    return Settings(**parsed)


@click.command(params=_options())
def operator(**given: str) -> None:
    """Run the operator, against the cluster that kubectl would use."""
    try:
        settings = _parse(given)
        run(settings)
    except Unusable as error:
        raise click.ClickException(str(error)) from None
