"""Why a tool would not accept a form's values, in the editor's words."""

from jsonschema import ValidationError

from deskbell.tools.arguments import InvalidArguments
from deskbell.web.admin.language import _
from deskbell.web.admin.tools.form import ArgumentField, field_at


def problems_in_words(form: ArgumentField, problem: InvalidArguments) -> list[str]:
    worded = [_in_words(form, error) for error in problem.errors]
    return list(dict.fromkeys(worded)) or [_("The values are too long, or hold a character that is not allowed.")]


def _in_words(form: ArgumentField, error: ValidationError) -> str:
    path, rules = list(error.absolute_path), error.validator_value
    if error.validator == "required" and isinstance(rules, list) and isinstance(error.instance, dict):
        path.append(next(key for key in rules if key not in error.instance))
    advice = {
        "required": _("Fill this in."),
        "minimum": _("Use at least %(limit)s."),
        "maximum": _("Use at most %(limit)s."),
        "minLength": _("Use at least %(limit)s characters."),
        "maxLength": _("Use at most %(limit)s characters."),
        "minItems": _("Use at least %(limit)s entries."),
        "maxItems": _("Use at most %(limit)s entries."),
        "uniqueItems": _("An entry is repeated."),
        "format": _("This does not have the format “%(limit)s”."),
    }.get(str(error.validator), _("This value has the wrong form."))
    if error.instance == "":  # an empty field of a required text, whichever rule it breaks
        advice = _("Fill this in.")
    label = field_at(form, path).label
    return (f"{label}: " if label else "") + advice % {"limit": rules}
