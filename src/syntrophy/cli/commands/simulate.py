"""The command ``simulate``."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import syntrophy as sy
from syntrophy.cli.inputs import input_files, read_options, read_study
from syntrophy.cli.options import NO_INPUTS, Assignments, Inputs, OutputFolder, Tables, assigned
from syntrophy.cli.steps import keep_inputs
from syntrophy.cli.terminal import say, section
from syntrophy.core.errors import counted, unknown

if TYPE_CHECKING:
    from syntrophy.simulation.simulate import Simulation

Count = Annotated[int | None, Parameter(metavar="N")]
Name = Annotated[str | None, Parameter(metavar="NAME")]


def simulate(
    *tables: Tables,
    samples: Count = None,
    features: Count = None,
    graph: Name = None,
    margins: Name = None,
    set: Assignments = (),
    seed: Annotated[int, Parameter(metavar="N")] = 0,
    inputs: Inputs = NO_INPUTS,
    output: OutputFolder,
) -> None:
    """Simulate a study with a planted network, shaped like TABLE if one is given.

    Parameters
    ----------
    samples
        The number of samples. For groups: --set "samples={a=50,b=50}".
    features
        The number of taxa.
    graph
        The shape of the planted network, such as band, cluster, hub or scale-free.
    margins
        How abundances are distributed, such as log-normal.
    set
        Change any other setting of the scenario, such as rewired=5 or repeats=3.
    seed
        The same seed gives the same study.
    output
        A new or empty folder, or an earlier simulation to replace.
    """
    from syntrophy.simulation.scenario import Scenario
    from syntrophy.workflow.record import inputs_of

    given = {"samples": samples, "features": features, "graph": graph, "margins": margins}
    settings = {key: value for key, value in given.items() if value is not None}
    settings |= assigned(set, "--set")
    for name in settings.keys() - Scenario.model_fields.keys():
        raise unknown("setting", name, Scenario.model_fields, "a scenario")
    folder = output.expanduser()
    keep_inputs(folder, input_files(tables, inputs))
    like = read_study(tables, inputs) if tables else None
    simulation = sy.simulate(like=like, seed=seed, **settings)
    record: dict[str, Any] = {"seed": seed}
    if like is not None:
        record |= {"inputs": inputs_of(like), "options": {"reading": read_options(inputs)}}
    write_simulation(simulation, record, folder)
    section("Notes", like.notes if like else ())
    n_edges = len(simulation.edges) // len(simulation.by_group)
    say(
        f"Simulated {counted(len(simulation.study.samples), 'sample')} of "
        f"{simulation.scenario.n_nodes:,} features, with {counted(n_edges, 'planted edge')}."
    )
    say(f"Files: {folder}")


def write_simulation(simulation: "Simulation", record: Mapping[str, Any], folder: Path) -> None:
    """Write counts.tsv and any further tables, the sample sheet, the taxonomy and the truth."""
    from syntrophy.io.writing.destination import writing_folder
    from syntrophy.io.writing.export_study import write_metadata, write_taxonomy, write_values
    from syntrophy.io.writing.folder import free_path
    from syntrophy.io.writing.guard import write_table
    from syntrophy.io.writing.manifest import write_manifest

    study = simulation.study
    taxa, *others = study.tables
    with writing_folder(folder) as draft:
        write_values(study, taxa, draft / "counts.tsv")
        write_taxonomy(study, taxa, draft / "taxonomy.tsv")
        write_table(simulation.edges, draft / "planted_edges.tsv")
        if not study.metadata.columns.empty:
            write_metadata(study, taxa, draft / "metadata.tsv")
        for name in others:
            write_values(study, name, free_path(draft, f"{name}.tsv"))
        made = {"verb": "simulate", "settings": simulation.scenario.describe()}
        write_manifest({**made, **record, "version": sy.__version__}, draft)
