"""Mails: to the staff when a visitor asks for a person or the cap runs out, and to a visitor when staff reply."""

import logging
import re
import smtplib
import ssl
import time
import zlib
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate

from deskbell import languages
from deskbell.errors import DeskbellError
from deskbell.records import Json
from deskbell.records.run import OutboxTask
from deskbell.runs.built_in.handover import mail_later
from deskbell.runs.job import Engine
from deskbell.service.chat.handovers import mail_address
from deskbell.settings import MAIL_ADDRESS, Mail
from deskbell.site import Site

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 30
IMPLICIT_TLS_PORT = 465
# The key of the stored value that holds the day of the last mail's failure. A delivered mail empties it.
MAIL_PROBLEM = "mail_problem"


def mail_handover(engine: Engine, task: OutboxTask) -> None:
    site = engine.site
    handover = site.store.handovers.get(task.details["conversation_id"])
    if handover is None or handover.state != "waiting":
        return  # the conversation was erased, or the staff have taken the request already
    if task.details.get("needs_turn"):
        with site.store.transaction():
            mail_later(site, handover.conversation_id)
            site.store.outbox.remove(task.id)
        return
    wording = _wording(site, handover.theme)
    link = f"{site.settings.public_url or ''}/admin/conversations/{handover.conversation_id}"
    text = wording["body"].format(link=link, reason=_one_line(handover.reason), contact=_one_line(handover.contact))
    key = f"{handover.conversation_id}.{handover.created_at * 1000:.0f}.{zlib.crc32(text.encode()):x}"
    _deliver(site, key, wording["subject"].format(theme=handover.theme), text, reply_to=handover.contact)


def mail_reply(engine: Engine, task: OutboxTask) -> None:
    """Mail a staff member's reply to the visitor.

    Anyone can type any address, so an unverified one gets only a notice, without a word of the conversation.
    """
    site, store = engine.site, engine.site.store
    conversation = store.conversations.get(task.details["conversation_id"])
    if conversation is None or not (to := mail_address(conversation, store.handovers.get(conversation.id))):
        return
    theme = site.published_theme_or_default(conversation.theme).in_language(conversation.language)
    wording = languages.texts(languages.own_or_english(theme.visitor_language, "mail"), "mail")
    reply = store.handovers.replies(conversation.id)[task.details["reply"]]
    own_page = site.settings.public_url and f"{site.settings.public_url}/chat/{theme.name}"
    values = {"bot": _one_line(theme.title or theme.name), "link": next(iter(theme.origins), own_page) or ""}
    body = wording["reply_body" if to.is_verified else "notice_body"]
    text = body.format(reply=reply.text, name=reply.author_display_name, **values)
    key = f"reply.{conversation.id}.{task.details['reply']}"
    _deliver(site, key, wording["reply_subject"].format(**values), text, to=to.address)


def mail_cap(engine: Engine, task: OutboxTask) -> None:
    site = engine.site
    name, level, day = task.details["theme"], task.details["level"], task.details["day"]
    limits = site.published_theme_or_default(name).limits
    spent = site.store.spending.by_day(name, day).get(day)
    if spent is None:
        return  # a restore has removed the day's spending
    wording = _wording(site, name)
    values = {"theme": name or "ask()", "day": day, "link": f"{site.settings.public_url or ''}/admin/"}
    figures = {"usd": spent.settled.usd, "tokens": spent.settled.tokens, **vars(limits)}
    subject, text = (wording[f"{level}_{part}"].format(**values, **figures) for part in ("subject", "body"))
    _deliver(site, f"{level}.{day}.{name.encode().hex()}", subject, text)


def _wording(site: Site, theme: str) -> Json:
    return languages.texts(languages.own_or_english(site.published_theme_or_default(theme).language, "mail"), "mail")


def _deliver(site: Site, key: str, subject: str, text: str, reply_to: str = "", to: str = "") -> None:
    """Send a mail to `to`, or else to the staff.

    The only text of a visitor's that may stand in a header is a plain mail address.
    """
    if (mail := site.settings.mail) is None:
        raise DeskbellError("This consumer has no mail server. Give it the same DESKBELL_SMTP_HOST as the others.")
    message = EmailMessage()
    message["Subject"] = subject
    message["From"] = mail.sender
    message["To"] = to or ", ".join(mail.recipients)
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = f"<{key}@{mail.domain}>"  # the same on every try, so that a mailbox can drop a repeat
    message["Auto-Submitted"] = "auto-generated"
    if re.fullmatch(MAIL_ADDRESS, reply_to):
        message["Reply-To"] = reply_to
    message.set_content(text, cte="quoted-printable")
    try:
        _send(mail, message)
    except OSError as error:  # smtplib's and ssl's errors are among these
        site.store.values.set(MAIL_PROBLEM, time.strftime("%Y-%m-%d", time.gmtime()))
        if to and isinstance(error, smtplib.SMTPRecipientsRefused):  # its text would put the address in the log
            raise DeskbellError(f"{mail.host} refused a visitor's address.") from None
        raise DeskbellError(
            f"{mail.host}, port {mail.port}, did not take the mail: {error}. Check the DESKBELL_SMTP_ settings. "
            "The backend shows what the mail would have said."
        ) from None
    site.store.values.set(MAIL_PROBLEM, "")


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
