import pytest

from deskbell.local_model import request_params


@pytest.mark.parametrize(
    ("question", "page_language", "reminder"),
    [
        ("Was läuft morgen?", "en", "Antworte auf Deutsch."),
        ("When does the café close?", "de", "Answer in English."),
        ("Où est le parking ?", "en", "Réponds en français."),
        ("可以带狗吗？", "en", "请用中文回答。"),
        ("Sauna", "de-AT", "Antworte auf Deutsch."),
        ("Czy jest sauna?", "pl", ""),
    ],
)
def test_the_demo_model_is_told_the_questions_language_in_that_language(question, page_language, reminder):
    assert request_params([], question, page_language)["chat_template_kwargs"]["language_reminder"] == reminder
