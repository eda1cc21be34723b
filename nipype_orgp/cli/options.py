"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..options import FEATURE_SETS, Evaluation, Study

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, readable=False, path_type=Path)
PLUGINS = ("Linear", "MultiProc", "SLURM")


def comma_list(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    items = tuple(item.strip() for item in text.split(","))
    if not all(items):
        raise click.BadParameter(f"{text!r} has an empty item. Separate the items with single commas.")
    return items


def _shares(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    items = comma_list(ctx, param, text)
    try:
        return None if items is None else tuple(map(float, items))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, such as 0.5,0.3,0.1,0.1.") from None


def _pair(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise click.BadParameter(f"{text!r} is not of the form {param.metavar}.")
    return name, value


def mapping(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, value in filter(None, (_pair(ctx, param, text) for text in texts)):
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice, as {pairs[name]!r} and as {value!r}.")
    return pairs


def _tables(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    files = mapping(ctx, param, texts)  # a shell leaves the ~ in NAME=~/table.csv alone
    return {name: FILE.convert(Path(file).expanduser(), param, ctx) for name, file in files.items()}


def _sbatch(ctx: click.Context, param: click.Parameter, text: str | None) -> dict[str, str]:
    return {"sbatch_args": text} if text else {}


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combine click decorators into one; the help lists them in the order given."""
    return lambda command: functools.reduce(lambda inner, apply: apply(inner), reversed(decorators), command)


def take(settings: type, given: dict[str, Any]) -> Any:
    """Build the dataclass `settings` from the options of its fields' names, and remove them from `given`."""
    values = {field.name: given.pop(field.name, None) for field in fields(settings)}
    return settings(**{key: value for key, value in values.items() if value is not None})


def gathered(name: str, settings: type) -> Callable[[Command], Command]:
    """Hand a command the options that are fields of the dataclass `settings` as one argument, `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**given: Any) -> Any:
            chosen = take(settings, given)
            return command(**given, **{name: chosen})

        return gather

    return decorate


def out_file(example: str) -> Callable[[Command], Command]:
    return click.option("-o", "--out", type=NEW_FILE, required=True, help=f"File to write, as {example}.")


def participants(purpose: str, *, required: bool = True) -> Callable[[Command], Command]:
    return click.option("--participants", type=FILE, required=required, help=f"Sheet with {purpose}.")


def _option(*names: str, default: Any = None, **attributes: Any) -> Callable[[Command], Command]:
    return click.option(*names, default=default, show_default=default is not None, **attributes)


sources = click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
model = click.argument("model", type=FILE)
out_folder = click.option("-o", "--out", type=NEW_FOLDER, required=True, help="Folder to write into.")
id_column = _option("--id", metavar="COLUMN", help="The sheet's column of IDs, if its name is unusual.")
features = _option(
    "--features",
    type=click.Choice(FEATURE_SETS, case_sensitive=False),
    default=Study.features,
    help="The paper's 57, those of them that the sources have, one kind, or every numeric column.",
)
extra = click.option(
    "--extra",
    metavar="NAME=TABLE",
    multiple=True,
    callback=_tables,
    help="A further block of features, such as csf=csf.csv. Repeatable.",
)
skip_invalid = click.option(
    "--skip-invalid", is_flag=True, help="Go on without unusable subjects, and list them in excluded.tsv."
)
prevalence = _option(
    "--prevalence",
    metavar="P,P,...",
    callback=_shares,
    help="Each class's share of the population, for risks in it. Default: equal shares.",
)
seed = _option(
    "--seed", metavar="N", type=click.IntRange(0), default=Evaluation.seed, help="Seed of every random draw."
)
test = _option(
    "--test",
    metavar="COLUMN=VALUE",
    callback=_pair,
    help="An independent test cohort, such as cohort=B. It is never trained on.",
)
nprocs = _option("--nprocs", metavar="N", type=click.IntRange(1), help="Cores to use. Default: all of them.")

#: Every STUDY option but --participants, each passed by its own name.
study_settings = together(
    id_column,
    _option("--label", metavar="COLUMN", default=Study.label, help="The sheet's column of classes."),
    _option(
        "--order",
        metavar="A,B,...",
        callback=comma_list,
        help="The classes, mildest first. Not needed for CTL,MCI-s,MCI-c,AD or for numbers.",
    ),
    _option("--covariates", metavar="A,B,...", callback=comma_list, help="Columns to remove, as age,sex."),
    _option("--site", metavar="COLUMN", help="Harmonise the sites or scanners that this column names."),
    extra,
    features,
    skip_invalid,
)
#: Passes `study`, a Study.
study = together(
    participants("each person's ID and label: CSV, TSV or Excel"), study_settings, gathered("study", Study)
)

#: Passes `evaluation`, an Evaluation, which holds --nprocs too.
evaluation = together(
    _option(
        "--folds",
        metavar="N",
        type=click.IntRange(2),
        default=Evaluation.folds,
        help="Cross-validation folds.",
    ),
    _option(
        "--repeats",
        metavar="N",
        type=click.IntRange(1),
        default=Evaluation.repeats,
        help="Rounds of new folds.",
    ),
    seed,
    _option(
        "--permutations",
        metavar="N",
        type=click.IntRange(0),
        default=Evaluation.permutations,
        help="Refits on shuffled labels, for a p-value.",
    ),
    _option("--split", metavar="CLASS", help="First class of the disease-like side. Default: the middle."),
    _option("--clinical", metavar="COLUMN", help="A clinical measure to correlate with the score."),
    test,
    _option("--group", metavar="COLUMN", help="Hold out whole groups of this column, such as sites."),
    nprocs,
    gathered("evaluation", Evaluation),
)


def plugin(default: str) -> Callable[[Command], Command]:
    """Passes `plugin` and `plugin_args`, as `run_workflow` takes them."""
    return together(
        _option(
            "--plugin",
            type=click.Choice(PLUGINS, case_sensitive=False),
            metavar=f"[{'|'.join(PLUGINS)}]",
            default=default,
            help="How Nipype runs the steps: in turn, side by side, or as cluster jobs.",
        ),
        _option(
            "--sbatch-args",
            "plugin_args",
            callback=_sbatch,
            help="With SLURM, more arguments for sbatch, as '--partition=short'.",
        ),
    )
