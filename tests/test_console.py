from aucraft import console


def test_without_a_terminal_progress_goes_to_the_log_only_when_asked(capsys, monkeypatch):
    monkeypatch.setattr(console, "_LOG_SECONDS", -1)
    for on in (False, True):
        with console.verbose(on), console.progress("[b]gine", 4) as advance:
            advance(1, "epoch 1")
    assert capsys.readouterr() == ("", "[b]gine: 25% epoch 1\n")
