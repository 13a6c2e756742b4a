"""From DATA and options to a data set that is ready to train on."""

from collections import Counter
from pathlib import Path

import numpy as np

from aucraft import console
from aucraft.config import FitOptions
from aucraft.data import images, tables
from aucraft.data.dataset import Dataset, Reader
from aucraft.data.features import Features
from aucraft.data.labels import find_targets
from aucraft.data.molecules import MoleculeReader
from aucraft.data.opening import open_source
from aucraft.data.source import Source
from aucraft.errors import InputError, suggest
from aucraft.workflows.dividing import check_classes, divide, read_parts

NO_LABEL = "no label"


def prepare(data: str | Path, options: FitOptions) -> Dataset:
    return prepare_source(open_source(data, options, expect=options.target), options)


def prepare_source(source: Source, options: FitOptions, *, keep_all: bool = False) -> Dataset:
    """`keep_all` makes a feature of every column of a table, even one that looks like an id."""
    options = _with_implied(source, options)
    targets = find_targets(source, options.target, options.positive)
    labels = np.stack([target.read(source) for target in targets], axis=1)
    left_out = _roles(source, options)
    reader: Reader | None = None
    if options.smiles:
        reader = MoleculeReader(column=source.column(options.smiles))
    elif options.image:
        reader = images.infer_reader(source, source.column(options.image), options.image_size)
        options = options.replace(image_size=reader.size)
    features: Features | None = reader.read(source) if reader else None

    reasons = dict.fromkeys(np.flatnonzero(np.isnan(labels).all(axis=1)).tolist(), NO_LABEL)
    if options.split_column:
        unplaced = np.flatnonzero(read_parts(source, options.split_column) < 0)
        reasons |= dict.fromkeys(unplaced.tolist(), "in no part of the split")
    reasons |= features.errors if features is not None else {}
    rows = np.setdiff1d(np.arange(len(labels)), np.array(list(reasons), dtype=np.int64))
    if not len(rows):
        position, reason = min(reasons.items())
        raise InputError(f"{source.name} has no usable row. Row {source.frame.index[position]}: {reason}")
    division = divide(source, options, labels, rows, features)

    candidates = [name for name in source.frame.columns if name not in left_out]
    notes = list(source.notes)
    if reader is None or features is None:
        check_classes(source.name, options, division, labels, targets)
        reader, unusable, remarks = tables.infer_reader(
            source, candidates, division.split.train, keep_all=keep_all
        )
        features = table = reader.read(source)
        left_out |= unusable
        notes += [f"Left out {name!r}: {reason}." for name, reason in unusable.items()] + remarks
        reasons |= table.errors
        division.split = division.split.without(list(table.errors))
        for task, target in enumerate(targets):
            division.warnings += [
                f"The column {name!r} alone predicts {target.name!r} almost perfectly. If it is not known at the "
                "time of prediction, that is leakage: leave it out with --ignore."
                for name in tables.leaks(table, labels[:, task], division.split.train)
            ]
    else:
        left_out |= dict.fromkeys(candidates, f"the input is {reader.columns[0]!r} alone")
        del left_out[reader.columns[0]]

    dataset = Dataset(
        name=source.name,
        options=options,
        reader=reader,
        features=features,
        targets=targets,
        labels=labels,
        split=division.split,
        split_method=division.method,
        groups=division.groups,
        set_aside={int(source.frame.index[position]): reasons[position] for position in sorted(reasons)},
        left_out={name: why for name, why in left_out.items() if name not in options.target},
        notes=notes,
        warnings=division.warnings + check_classes(source.name, options, division, labels, targets),
    )
    _announce(dataset)
    return dataset


def _with_implied(source: Source, options: FitOptions) -> FitOptions:
    """Fill in what the data implies, and spell each column as the data does."""
    given = options.model_dump(exclude_unset=True, exclude_none=True)
    implied = dict(source.defaults)
    if options.split or options.test_fraction is not None:
        if options.split_column:
            raise InputError("--split-column gives the split, so leave out --split and --test-fraction.")
        if implied.pop("split_column", None):
            given["ignore"] = (*options.ignore, source.defaults["split_column"])
    if options.smiles or options.image:
        implied = {key: value for key, value in implied.items() if key not in ("smiles", "image")}
    options = options.parse(implied | {key: value for key, value in given.items() if value != ()})
    if not options.target:
        raise InputError(
            f"Name the column of {source.name} to predict with --target. {suggest('', source.frame.columns)}"
        )
    if options.smiles and options.image:
        raise InputError("The input is one column: give --smiles or --image, not both.")
    options = options.replace(target=tuple(dict.fromkeys(source.column(name) for name in options.target)))
    if not (options.smiles or options.image):
        taken = _roles(source, options)
        smiles, image = (
            name if name not in taken else None for name in map(source.find, ("smiles", "image"))
        )
        if smiles:
            return options.replace(smiles=smiles)
        if image and images.looks_like_images(source.frame[image]):
            return options.replace(image=image)
    return options


def _roles(source: Source, options: FitOptions) -> dict[str, str]:
    """The columns that are not inputs, and why."""
    roles = {source.column(name): "ignored on request" for name in options.ignore}
    for name, role in ((options.group, "it gives the groups"), (options.split_column, "it gives the split")):
        if name:
            roles[source.column(name)] = role
    for name in options.target:
        if name in roles:
            raise InputError(f"The column {name!r} cannot be the target: {roles[name]}. Give it one role.")
        roles[name] = "it is a target"
    chosen = options.smiles or options.image
    if chosen and (column := source.column(chosen)) in roles:
        if roles[column] != "it gives the groups":
            raise InputError(f"The column {column!r} cannot be the input: {roles[column]}. Give it one role.")
        del roles[column]
    return roles


def _announce(dataset: Dataset, most: int = 20) -> None:
    for text in dataset.notes:
        console.note(text)
    for target, column in list(zip(dataset.targets, dataset.labels.T, strict=True))[:most]:
        positives, labelled = np.count_nonzero(column == 1), np.count_nonzero(~np.isnan(column))
        console.note(
            f"{target.name}: positive is {target.positive_text!r}, in {positives:,} of {labelled:,} rows."
        )
    if len(dataset.targets) > most:
        console.note(f"The report gives the positive label of {len(dataset.targets) - most} more targets.")
    faults = [(row, reason) for row, reason in dataset.set_aside.items() if reason != NO_LABEL]
    for row, reason in faults[:most]:
        console.note(f"Set aside row {row}: {reason}")
    if len(faults) > most:
        console.note(f"Set aside {len(faults) - most:,} more rows, which metrics.json lists.")
    if unlabelled := Counter(dataset.set_aside.values())[NO_LABEL]:
        console.note(f"Set aside {console.counted(unlabelled, 'row')} with no label.")
    sizes = ", ".join(f"{len(rows):,} {part}" for part, rows in dataset.split.parts().items())
    console.note(f"Split {dataset.split_method}: {sizes}.")
    for text in dataset.warnings:
        console.note(f"Warning: {text}")
