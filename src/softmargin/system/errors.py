"""The one error class of our own."""


class OptionError(ValueError):
    """The options contradict each other, or do not say enough about the data.

    Its message names a parameter in backticks, which the command spells as its own option.
    """
