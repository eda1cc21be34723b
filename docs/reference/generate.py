"""Write the three reference pages beside this file from the code: python docs/reference/generate.py"""

import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

import click

import nipype_orgp
from nipype_orgp import interfaces, workflows
from nipype_orgp.cli import main

NOTICE = "<!-- Written by docs/reference/generate.py. Edit the code, and run that. -->"
#: What is public beside the package's own names.
PYTHON = (
    "model.Model",
    "api.StudyResults",
    *(f"maps.{name}" for name in ("to_surface", "to_volume", "plot_ranking", "plot_volume")),
    *("steps.features.export_features", "steps.labels.export_labels", "steps.fit.fit_study"),
    *("steps.predict.predict_scans", "steps.adapt.adapt_model", "steps.evaluate.evaluate_study"),
    *("steps.maps.export_maps", "workflows.run.run_study"),
)
#: Of a Model, the methods that users call.
MODEL_METHODS = ("predict", "adapt", "save", "weights", "contributions", "deviations", "block_shares")


def table(header, rows):
    lines = [header, ["---"] * len(header), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def command_line():
    yield "# Command-line reference"
    yield "`orgp COMMAND --help` prints the same. [The command line](../cli.md) shows each command at work."
    for name, command in main.commands.items():
        context = click.Context(command, info_name=f"orgp {name}")
        yield f"## orgp {name}"
        yield f"`orgp {name} {' '.join(command.collect_usage_pieces(context))}`"
        yield inspect.cleandoc(command.help)
        records = filter(
            None, (one.get_help_record(context) for one in command.params if isinstance(one, click.Option))
        )
        yield table(
            ["option", "meaning"], [[f"`{flags}`", " ".join(text.split())] for flags, text in records]
        )


def nipype():
    yield "# Nipype reference"
    yield "These are in `nipype_orgp.interfaces` and `nipype_orgp.workflows`. See [Nipype](../nipype.md)."
    for name in interfaces.__all__:
        interface = getattr(interfaces, name)
        yield f"## {name}"
        yield inspect.cleandoc(interface.__doc__)
        for title, spec in (("input", interface.input_spec), ("output", interface.output_spec)):
            # What comes from one of Nipype's own interfaces is in Nipype's reference.
            theirs = {
                key
                for base in spec.__mro__
                if base.__module__.startswith("nipype.") and hasattr(base, "class_editable_traits")
                for key in base.class_editable_traits()
            }
            traits = {
                key: one for key, one in sorted(spec().traits(transient=None).items()) if key not in theirs
            }
            yield table([title, "meaning"], [[f"`{key}`", _trait(one, title)] for key, one in traits.items()])
    for name in workflows.__all__:
        yield from _documented(getattr(workflows, name), name, "##")
        module = import_module(getattr(workflows, name).__module__)
        if name in ("init_study_wf", "init_predict_wf", "init_recon_wf"):
            yield table(
                ["node", "fields"],
                [
                    [f"`{node}node`", ", ".join(f"`{one}`" for one in getattr(module, f"{node.upper()}PUTS"))]
                    for node in ("in", "out")
                ],
            )


def _trait(trait, kind):
    if kind == "output":
        return trait.desc or ""
    required = "Required" + (f", or {' or '.join(trait.xor)}" if trait.xor else "") + ". "
    default = f" Default: `{trait.default}`." if trait.usedefault else ""
    return (
        required * bool(trait.mandatory) + trait.desc[:1].upper() + trait.desc[1:].rstrip(".") + "." + default
    )


def python():
    yield "# Python reference"
    yield "[Python](../python.md) shows these at work. Keywords are named as [the options](cli.md)."
    for path in (*nipype_orgp.__all__, *PYTHON):
        home, _, name = f"nipype_orgp.{path}".rpartition(".")
        thing = getattr(import_module(home), name)
        yield from _documented(thing, f"{home}.{name}", "##")
        own = [
            key
            for key in dir(thing)
            if key[0] != "_"
            and getattr(getattr(thing, key), "__module__", "").startswith("nipype_orgp")
            and not key.endswith("_request")
        ]
        for method in (MODEL_METHODS if name == "Model" else own) if inspect.isclass(thing) else ():
            if inspect.isfunction(getattr(thing, method)):
                yield from _documented(getattr(thing, method), f"{name}.{method}", "###")


def _documented(thing, path, level):
    yield f"{level} {path.removeprefix('nipype_orgp.')}"
    if inspect.isfunction(thing) or hasattr(thing, "fit"):
        signature = inspect.signature(thing)
        bare = [
            one.replace(annotation=one.empty) for key, one in signature.parameters.items() if key != "self"
        ]
        yield f"`{path}{inspect.Signature(bare)}`"
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing), flags=re.M)
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield f"```pycon\n{re.sub(r' *# doctest:.*', '', body).strip()}\n```"
        elif title in ("Parameters", "Attributes", "Returns", "Raises", "Warns"):
            entries = re.findall(r"^(\S.*)\n?((?:[ \n].*\n?)*)", body.strip(), flags=re.M)
            yield "\n".join(
                f"- `{head}`" + (f": {text}" if (text := " ".join(rest.split())) else "")
                for head, rest in entries
            )
        else:
            yield textwrap.dedent(body).strip()


def pages():
    """Return each page's text by its path."""
    writers = {"cli": command_line, "nipype": nipype, "python": python}
    return {
        Path(__file__).with_name(f"{name}.md"): "\n\n".join([NOTICE, *write()]) + "\n"
        for name, write in writers.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
