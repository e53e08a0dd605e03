"""The tool with which a visitor asks for a person."""

from deskbell.providers.step import Interrupted
from deskbell.records import Json
from deskbell.records.functions import ToolResult
from deskbell.records.theme import Theme, Tool
from deskbell.runs import mail
from deskbell.runs.job import Job
from deskbell.site import Site

NAME = "ask_for_staff"
LABELS = {  # each with its description for editors
    "en": ("Asking the team", "Puts the conversation in the inbox when a visitor wants a person."),
    "de": ("Anfrage an das Team", "Legt das Gespräch in den Posteingang, wenn ein Besucher eine Person wünscht."),
    "es": ("Consulta al equipo", "Envía la conversación a la bandeja de entrada si se pide hablar con una persona."),
    "fr": ("Demande à l’équipe", "Place la conversation dans la boîte de réception si l’on demande une personne."),
    "zh": ("联系工作人员", "访客需要人工服务时，将对话放入收件箱。"),
}
DESCRIPTION = (
    "Ask a member of staff to take over this conversation. Use it when the user asks for a person, or accepts your "
    "offer of one. A contact is optional; call again to add one. What staff reply stands in the conversation among "
    "your own messages."
)
PARAMETERS = {
    "type": "object",
    "properties": {
        "reason": {
            "type": "string",
            "title": "Reason",
            "description": "What the user needs, in one or two sentences.",
            "maxLength": 500,
        },
        "contact": {
            "type": "string",
            "title": "Contact",
            "description": "An email address or phone number, only if the user gave one.",
            "maxLength": 200,
        },
    },
    "required": ["reason"],
    "additionalProperties": False,
}
ASKED = (
    "The request is in the staff's inbox. Tell the user that the reply will appear in this chat, also if they come "
    "back later. Promise no time."
)
NO_CONTACT = " They may also leave an email address or phone number."


def declare(site: Site, theme: Theme) -> Tool | None:
    if not theme.handover:
        return None
    label, about = LABELS.get(theme.language.partition("-")[0], LABELS["en"])
    return Tool(NAME, DESCRIPTION, PARAMETERS, label=label, label_description=about, idempotent=True)


def run(job: Job, arguments: Json) -> ToolResult:
    """Not fenced, like any function: a stop that comes while it runs does not lose the request."""
    store, conversation_id = job.site.store, job.conversation.id
    contact = arguments.get("contact", "").strip()
    with store.transaction():
        current = store.runs.lock(job.run.id)
        if current is None:
            raise Interrupted
        if store.handovers.request(conversation_id, arguments["reason"].strip(), contact):
            mail.send_later(job.site, conversation_id)
        if current.ended_at is None:
            store.events.add(current.id, "handover", {"state": "waiting"})
    return ToolResult(ASKED if contact else ASKED + NO_CONTACT)
