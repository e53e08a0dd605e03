"""The mail that tells editors of a visitor who asks for a person."""

import logging
import re
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate

from deskbell import languages
from deskbell.errors import DeskbellError
from deskbell.records.handover import Handover
from deskbell.records.run import Chore
from deskbell.runs.built_in.handover import mail_later
from deskbell.runs.job import Engine
from deskbell.settings import MAIL_ADDRESS, Mail
from deskbell.site import Site

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 30
IMPLICIT_TLS_PORT = 465


def mail_handover(engine: Engine, chore: Chore) -> None:
    site = engine.site
    handover, mail = site.store.handovers.get(chore.details["conversation_id"]), site.settings.mail
    if handover is None or handover.state != "waiting":
        return  # erased, or an editor was quicker
    if mail is None:
        raise DeskbellError("This consumer has no mail server. Give it the same DESKBELL_SMTP_HOST as the others.")
    if chore.details.get("needs_turn"):
        with site.store.transaction():
            mail_later(site, handover.conversation_id)
            site.store.chores.remove(chore.id)
        return
    try:
        _send(mail, _compose(site, mail, handover))
    except OSError as error:  # smtplib's and ssl's errors are among these
        raise DeskbellError(
            f"{mail.host}, port {mail.port}, did not take the mail: {error}. Check the DESKBELL_SMTP_ settings. "
            "The request is in the inbox."
        ) from None


def _compose(site: Site, mail: Mail, handover: Handover) -> EmailMessage:
    """No free text stands in a header: a theme's name and a plain address cannot break out of one."""
    language = site.theme_or_default(handover.theme).language
    wording = languages.texts(languages.own_or_english(language, "mail"), "mail")
    message = EmailMessage()
    message["Subject"] = wording["subject"].format(theme=handover.theme)
    message["From"] = mail.sender
    message["To"] = ", ".join(mail.recipients)
    message["Date"] = formatdate(usegmt=True)
    # The same on every try, so that a mailbox can drop a repeat.
    message["Message-ID"] = f"<{handover.conversation_id}.{handover.created_at * 1000:.0f}@{mail.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    if re.fullmatch(MAIL_ADDRESS, handover.contact):
        message["Reply-To"] = handover.contact
    link = f"{site.settings.public_url or ''}/admin/conversations/{handover.conversation_id}"
    text = wording["body"].format(link=link, reason=_one_line(handover.reason), contact=_one_line(handover.contact))
    message.set_content(text, cte="quoted-printable")
    return message


def _one_line(text: str) -> str:
    return " ".join(text.split()) or "–"


def _send(mail: Mail, message: EmailMessage) -> None:
    tls = ssl.create_default_context()  # smtplib's own default verifies nothing
    if mail.port == IMPLICIT_TLS_PORT:
        server: smtplib.SMTP = smtplib.SMTP_SSL(mail.host, mail.port, mail.domain, timeout=TIMEOUT_SECONDS, context=tls)
    else:
        server = smtplib.SMTP(mail.host, mail.port, mail.domain, TIMEOUT_SECONDS)
    with closing(server):
        if mail.port != IMPLICIT_TLS_PORT and not mail.is_on_loopback:
            server.starttls(context=tls)  # raises if the server does not offer it
        if mail.user:
            server.login(mail.user, mail.password)
        if refused := server.send_message(message):
            log.error("The mail server refused %s. Check DESKBELL_MAIL_TO.", ", ".join(refused))
        with suppress(OSError):  # the mail is taken, and must not be sent again
            server.quit()
