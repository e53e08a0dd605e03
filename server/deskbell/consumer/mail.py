"""Mails to the staff: a visitor asks for a person, or the daily cap is running out."""

import logging
import re
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate

from deskbell import languages
from deskbell.errors import DeskbellError
from deskbell.records import Json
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
    handover = site.store.handovers.get(chore.details["conversation_id"])
    if handover is None or handover.state != "waiting":
        return  # erased, or an editor was quicker
    if chore.details.get("needs_turn"):
        with site.store.transaction():
            mail_later(site, handover.conversation_id)
            site.store.chores.remove(chore.id)
        return
    wording = _wording(site, handover.theme)
    link = f"{site.settings.public_url or ''}/admin/conversations/{handover.conversation_id}"
    text = wording["body"].format(link=link, reason=_one_line(handover.reason), contact=_one_line(handover.contact))
    key = f"{handover.conversation_id}.{handover.created_at * 1000:.0f}"
    _deliver(site, key, wording["subject"].format(theme=handover.theme), text, reply_to=handover.contact)


def mail_cap(engine: Engine, chore: Chore) -> None:
    site, (name, level, day) = engine.site, (chore.details[key] for key in ("theme", "level", "day"))
    limits, spent = site.theme_or_default(name).limits, site.store.spending.by_day(name, day).get(day)
    if spent is None:
        return  # a restore has come between
    wording = _wording(site, name)
    values = {"theme": name or "ask()", "day": day, "link": f"{site.settings.public_url or ''}/admin/"}
    figures = {"usd": spent.settled.usd, "tokens": spent.settled.tokens, **vars(limits)}
    subject, text = (wording[f"{level}_{part}"].format(**values, **figures) for part in ("subject", "body"))
    _deliver(site, f"{level}.{day}.{name.encode().hex()}", subject, text)


def _wording(site: Site, theme: str) -> Json:
    return languages.texts(languages.own_or_english(site.theme_or_default(theme).language, "mail"), "mail")


def _deliver(site: Site, key: str, subject: str, text: str, reply_to: str = "") -> None:
    """No free text stands in a header: a theme's name and a plain address cannot break out of one."""
    if (mail := site.settings.mail) is None:
        raise DeskbellError("This consumer has no mail server. Give it the same DESKBELL_SMTP_HOST as the others.")
    message = EmailMessage()
    message["Subject"] = subject
    message["From"] = mail.sender
    message["To"] = ", ".join(mail.recipients)
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = f"<{key}@{mail.domain}>"  # the same on every try, so that a mailbox can drop a repeat
    message["Auto-Submitted"] = "auto-generated"
    if re.fullmatch(MAIL_ADDRESS, reply_to):
        message["Reply-To"] = reply_to
    message.set_content(text, cte="quoted-printable")
    try:
        _send(mail, message)
    except OSError as error:  # smtplib's and ssl's errors are among these
        raise DeskbellError(
            f"{mail.host}, port {mail.port}, did not take the mail: {error}. Check the DESKBELL_SMTP_ settings. "
            "The backend shows what the mail would have said."
        ) from None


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
