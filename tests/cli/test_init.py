import pytest


@pytest.mark.parametrize(("worker", "warns"), [("sync", True), ("gevent", False)])
def test_a_blank_site_has_no_faults_and_runs_under_gunicorn(site, worker, warns):
    assert site.run("init", site.directory, "--blank").returncode == 0
    assert site.inside.themes.faults() == []
    assert site.inside.themes.names() == ["default"] and not site.inside.themes.from_file("default").tools
    options = [f"--worker-class={worker}", f"--bind=127.0.0.1:{site.port}", "--no-control-socket"]
    site.start_consumer()
    site.wait_until_healthy(site.spawn("gunicorn", "wsgi:app", *options))
    assert site.visitor().ask("Hi")["text"] == "Hello."
    assert ("--worker-class gevent" in site.log) == warns
