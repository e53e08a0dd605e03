"""The mail that tells editors of a visitor who asks for a person."""

import logging
import re
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate

from deskbell.errors import DeskbellError, Refused
from deskbell.records.handover import Handover
from deskbell.records.run import Chore
from deskbell.runs.job import Engine
from deskbell.settings import MAIL_ADDRESS, Mail
from deskbell.site import Site

log = logging.getLogger(__name__)
MAILS_PER_HOUR = 20
TIMEOUT_SECONDS = 30
IMPLICIT_TLS_PORT = 465
WORDING = {
    "en": (
        "A visitor asks for a person ({theme})",
        "A visitor is waiting for an answer:\n{link}\n\n"
        "What it is about, as the bot noted it (not verified):\n> {reason}\n\nContact:\n> {contact}\n",
    ),
    "de": (
        "Ein Besucher bittet um eine persönliche Antwort ({theme})",
        "Ein Besucher wartet auf Antwort:\n{link}\n\n"
        "Das Anliegen, wie der Bot es notiert hat (ungeprüft):\n> {reason}\n\nKontakt:\n> {contact}\n",
    ),
}


def send_later(site: Site, conversation_id: str) -> None:
    """In the transaction that stores the request. The chore holds only the id, so erasure leaves nothing behind."""
    if site.settings.mail is None:
        return
    if site.store.rates.hit("handover_mail", MAILS_PER_HOUR, 3600):
        log.warning("%s is in the inbox, but gets no mail: over %d an hour.", conversation_id, MAILS_PER_HOUR)
    else:
        site.store.chores.add("mail_handover", {"conversation_id": conversation_id})


def mail_handover(engine: Engine, chore: Chore) -> None:
    site = engine.site
    handover, mail = site.store.handovers.get(chore.details["conversation_id"]), site.settings.mail
    if handover is None or handover.state != "waiting":
        return  # erased, or an editor was quicker
    if mail is None:
        raise DeskbellError("This consumer has no mail server. Give it the same DESKBELL_SMTP_HOST as the others.")
    try:
        _send(mail, _compose(site, mail, handover))
    except OSError as error:  # smtplib's and ssl's errors are among these
        raise DeskbellError(
            f"{mail.host}, port {mail.port}, did not take the mail: {error}. Check the DESKBELL_SMTP_ settings. "
            "The request is in the inbox."
        ) from None


def _compose(site: Site, mail: Mail, handover: Handover) -> EmailMessage:
    """No free text stands in a header: a theme's name and a plain address cannot break out of one."""
    subject, body = WORDING.get(_language(site, handover.theme), WORDING["en"])
    message = EmailMessage()
    message["Subject"] = subject.format(theme=handover.theme)
    message["From"] = mail.sender
    message["To"] = ", ".join(mail.recipients)
    message["Date"] = formatdate(usegmt=True)
    # The same on every try, so that a mailbox can drop a repeat.
    message["Message-ID"] = f"<{handover.conversation_id}.{handover.created_at * 1000:.0f}@{mail.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    if re.fullmatch(MAIL_ADDRESS, handover.contact):
        message["Reply-To"] = handover.contact
    link = f"{site.settings.public_url or ''}/admin/conversations/{handover.conversation_id}"
    text = body.format(link=link, reason=_one_line(handover.reason), contact=_one_line(handover.contact))
    message.set_content(text, cte="quoted-printable")
    return message


def _language(site: Site, theme: str) -> str:
    try:
        return site.theme(theme).language.partition("-")[0]
    except Refused:
        return "en"


def _one_line(text: str) -> str:
    return " ".join(text.split()) or "–"


def _send(mail: Mail, message: EmailMessage) -> None:
    tls = ssl.create_default_context()  # smtplib's own default verifies nothing
    if mail.port == IMPLICIT_TLS_PORT:
        server: smtplib.SMTP = smtplib.SMTP_SSL(mail.host, mail.port, mail.domain, timeout=TIMEOUT_SECONDS, context=tls)
    else:
        server = smtplib.SMTP(mail.host, mail.port, mail.domain, TIMEOUT_SECONDS)
    with server:
        if mail.port != IMPLICIT_TLS_PORT and not mail.is_on_loopback:
            server.starttls(context=tls)  # raises if the server does not offer it
        if mail.user:
            server.login(mail.user, mail.password)
        if refused := server.send_message(message):
            log.error("The mail server refused %s. Check DESKBELL_MAIL_TO.", ", ".join(refused))
