"""The one error that means "the input or a setting is wrong", as opposed to a bug."""


class InputError(ValueError):
    """Its message is the whole report: a script prints it and exits without a traceback."""


class Diverged(InputError):
    """Training blew up. The message names the learning rate."""


class Caution(UserWarning):
    """Some rows have cells that are blank, new or out of range, so their intervals are wider."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
