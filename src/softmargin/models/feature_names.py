"""A readable name for each of a model's features."""

from collections.abc import Mapping
from dataclasses import replace

from softmargin.models.features import Features


def feature_names(features: Features, column_names: Mapping[str, str]) -> list[str]:
    """`column_names` names the columns that the model knows by their numbers."""
    names = [column_names[str(at)] for at in range(features.given)]
    for block in features.text.blocks if features.text else ():
        kind = "word" if block.has_words else "chars"
        if block.field:
            column = features.names[block.field - 1]
            kind += f"[{column_names.get(column, column)}]"
        names += [f"{kind}:{term}" for term in block.vocabulary.terms()]
        names += [f"{kind}:#{code:016x}" for code in block.vocabulary.hashes.tolist()]
    for own in features.columns:
        names += replace(own, name=column_names.get(own.name, own.name)).feature_names
    return names + [f"embedding:{at}" for at in range(features.width - features.named_width)]


def distinct(names: list[str]) -> list[str]:
    """A column may have any name, even that of another feature. The later one gets a number."""
    taken, seen, result = set(names), set(), []
    for name in names:
        unique, number = name, 2
        while name in seen and unique in taken:
            unique, number = f"{name} ({number})", number + 1
        seen.add(name)
        taken.add(unique)
        result.append(unique)
    return result
