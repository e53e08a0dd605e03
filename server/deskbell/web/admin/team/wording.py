"""Why a change to an account was refused, in the editor's language."""

from deskbell.errors import Refused
from deskbell.service.team.accounts import DISPLAY_NAME_CHARACTERS
from deskbell.settings import MIN_PASSWORD_CHARACTERS
from deskbell.web.admin.language import _


def explained(error: Refused) -> str:
    """Word a refusal in the editor's language. One that is not about an account is raised again."""
    texts = {
        "bad_name": _("A name starts with a letter or digit, and may also have dots, @, _ and -. It has no spaces."),
        "name_taken": _("There is an account of this name already."),
        "bad_display_name": _("Keep the display name to %(most)s characters.") % {"most": DISPLAY_NAME_CHARACTERS},
        "admin_limited": _("An admin manages all accounts, and so cannot be limited to some bots."),
        "last_admin": _("This is the last admin. Make another one first."),
        "short_password": _("A password needs at least %(least)s characters.") % {"least": MIN_PASSWORD_CHARACTERS},
        "bad_request": str(error),
    }
    if error.code not in texts:
        raise error
    return texts[error.code]
