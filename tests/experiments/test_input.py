"""Bad input, and cases as spreadsheets save them."""

import pytest

from deskbell.experiments.plan import load_plan


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"number_of_run": 2}, 'Did you mean "number_of_runs"?'),
        ({"number_of_runs": "2"}, 'number_of_runs: "2" is the wrong kind of value. Use a whole number'),
        ({"number_of_runs": 0}, "greater than or equal to 1"),
        ({"experiment_name": "../my test"}, 'Rename it to "my-test"'),
        ({"run_depth": 1}, 'Set "response_format" to "json"'),
        ({"response_format": "xml"}, "'text' or 'json'"),
        ({"prompt": None}, "nothing to send"),
        ({"prompt": None, "prompt_template": "gone.txt"}, '"gone.txt" cannot be read'),
        ({"api_key_file": "gone.txt"}, 'api_key_file: "gone.txt" cannot be read'),
        ({"output_dir": "experiment.json"}, 'set "output_dir"'),
        ({"base_url": "localhost"}, "base_url"),
        ({"ai_config": {"max_tokens": "5"}}, '"max_tokens" is the wrong kind'),
        ({"variants": [{"name": "A"}, {"name": "a"}]}, "would share a folder"),
        ({"cases": [{"checks": [{"contain": "x"}]}]}, 'cases[0].checks[0]: The check "contain" is unknown. Did you'),
        ({"cases": [{"turns": ["Hi"]}]}, 'Add "theme"'),
        ({"checks": [{"regex": "("}]}, "Write it like"),
        ({"checks": [{"json_schema": {"type": "text"}}]}, "Write it like"),
        ({"checks": [{"contains": "${typo}"}]}, "needs ${typo}, which is empty"),
        ({"checks": [{"python": "gone.py:f"}]}, '"gone.py" cannot be loaded'),
        ({"checks": [{"tool_not_called": "book"}]}, "no tools to watch"),
        ({"theme": "default"}, "has no themes"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_sent(lab, model, fields, message):
    result = lab.write(**{"prompt": "Hi"} | fields).run()
    assert message in result.output and result.output.count("\n") == 1
    assert result.exit_code == 1 and not model.requests and not (lab.directory / "output").exists()


@pytest.mark.parametrize(
    "sheet",
    [
        'city,contains\n"Köln, DE",Rhine\nRome,Tiber',
        "\ufeffCity;Contains\r\nKöln, DE;Rhine\r\n;\r\nRome;Tiber\r\n\r\n",
        "Rivers, 2nd draft\n\n city \tcontains\tnotes\nKöln, DE\tRhine\nRome\tTiber\tsure\n",
        "sep=;\rcity;contains;;\rKöln, DE;Rhine;;\rRome;Tiber;;\r",
    ],
)
def test_sheets_as_spreadsheets_save_them(lab, sheet):
    (lab.directory / "cases.csv").write_bytes(sheet.encode())
    lab.write(prompt="${city}", cases="cases.csv")
    cases = load_plan(lab.directory / "experiment.json").cases
    found = [(case.template_values["city"], case.checks[0].expected) for case in cases]
    assert found == [("Köln, DE", "Rhine"), ("Rome", "Tiber")]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (b"city,contians\nRome,Tiber", 'Did you mean "contains"?'),
        (b"city,contains\nRome, IT,Tiber", "line 2: This row has more cells"),
        (b'city\n"Rome\nParis', "stray quote"),
        (b"city\nK\xf6ln", "CSV UTF-8"),
        (b"Rome\nParis", "No row names the columns"),
        (b"name,city\nA,Rome\nTotal,", 'line 3: This row has no "city"'),
        (b"city\n", "There is no case"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_is_refused(lab, sheet, message):
    (lab.directory / "cases.csv").write_bytes(sheet)
    assert message in lab.write(prompt="${city}", cases="cases.csv").run().output
