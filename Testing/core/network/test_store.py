"""`eureca models`, with the real download client against a hub on the loopback interface."""

import hashlib
import io
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_url

import eureca
from eureca import Refusal
from eureca.cli import main
from eureca.network import demo_check
from eureca.network.demo_check import REPORTED, Reported
from eureca.network.store import download_model, find_model, is_downloaded


class Hub(BaseHTTPRequestHandler):
    """Serves the files under `server.root` at the hub's addresses."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path.rsplit("/", 1)[-1]))
        repository, _, file = self.path.partition("/resolve/main/")
        path = self.server.root / repository.lstrip("/") / file
        body = path.read_bytes() if path.is_file() else b""
        self.send_response(self.server.status or (200 if path.is_file() else 404))
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        if not path.is_file():
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, copy_of_tiny, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.requests, server.status = tmp_path / "hub", [], None
        server.model = copy_of_tiny("hub/jzhu35/EUReCA/eureca_main")
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert hf_hub_url("owner/name", "file").startswith(address)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def accept(notice):
    return True


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_download_list_and_remove(hub, cache, capsys):
    assert main(["models", "download", "eureca_main", "--yes"]) == 0
    assert "CC BY-NC 4.0" in capsys.readouterr().err
    assert contents(find_model("eureca_main").path) == contents(hub.model)
    assert [path.name for path in cache.iterdir()] == ["eureca_main"]

    hub.requests.clear()
    assert main(["models", "download", "eureca_main"]) == main(["models", "list"]) == 0
    listed = dict(
        line.split()[:2] for line in capsys.readouterr().out.splitlines() if line.startswith("eureca_")
    )
    assert (listed["eureca_main"], listed["eureca_arc90"], len(listed)) == ("yes", "no", 5)
    assert not hub.requests

    assert main(["models", "remove", "eureca_main"]) == 0
    assert not any(cache.iterdir())


def test_only_published_models_are_removed(cache, tmp_path, capsys):
    (cache / "mine").mkdir(parents=True)
    assert main(["models", "remove", "mine"]) == main(["models", "remove", str(tmp_path / "hub")]) == 2
    assert (cache / "mine").is_dir() and (tmp_path / "hub").is_dir()


@pytest.mark.parametrize(
    ("terminal", "answer", "agreed"), [(False, "y\n", False), (True, "\n", False), (True, "Y\n", True)]
)
def test_nothing_is_requested_without_consent(hub, cache, monkeypatch, capsys, terminal, answer, agreed):
    stdin = io.StringIO(answer)
    stdin.isatty = lambda: terminal
    monkeypatch.setattr("sys.stdin", stdin)
    assert main(["models", "download", "eureca_main"]) == (0 if agreed else 2)
    assert bool(hub.requests) == cache.exists() == agreed
    assert ("--yes" in capsys.readouterr().err) != terminal


def test_a_broken_download_is_not_a_model_and_resumes(hub):
    decoder = hub.model / "latest_net_decoder.safetensors"
    hidden = decoder.rename(hub.root / "hidden")
    with pytest.raises(Refusal, match=r"could not be downloaded .*404.*another computer"):
        download_model("eureca_main", accept)
    assert not is_downloaded("eureca_main")
    hidden.rename(decoder)
    (hub.model / "manifest.json").unlink()  # which is optional
    hub.requests.clear()
    download_model("eureca_main", accept)
    assert [file for command, file in hub.requests if command == "GET"] == [decoder.name]


def test_a_hub_that_refuses_gives_a_plain_message(hub, capsys):
    hub.status = 403
    assert main(["models", "download", "eureca_main", "--yes"]) == 2
    assert "could not be downloaded (403" in capsys.readouterr().err


def test_an_unusable_download_is_discarded(hub, cache):
    (hub.model / "train_opt.ini").write_text("<html>Sign in to the proxy</html>")
    with pytest.raises(Refusal, match="cannot be used"):
        download_model("eureca_main", accept)
    assert not any(cache.iterdir())


def test_progress_counts_bytes_and_can_cancel(hub, monkeypatch):
    monkeypatch.setattr("eureca.network.hub._POLL_SECONDS", 0.001)
    monkeypatch.setattr("eureca.network.store.MODEL_BYTES", sum(map(len, contents(hub.model).values())))
    before = set(threading.enumerate())

    def cancel(fraction, step):
        if fraction > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download_model("eureca_main", accept, cancel)
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
    assert not is_downloaded("eureca_main") and ("GET", "manifest.json") not in hub.requests


def test_a_cache_that_cannot_be_written_is_refused_first(hub, cache):
    cache.write_text("a file")
    with pytest.raises(Refusal, match="EURECA_MODELS"):
        download_model("eureca_main", accept)
    assert not hub.requests


def test_the_authors_views_round_half_to_even():
    assert REPORTED["eureca_main"][0].views[:4] == (0, 6, 11, 17)
    assert [len(report.views) for report in REPORTED["eureca_main"]] == [20, 100]
    assert REPORTED["eureca_arc90"][0].views[-1] == 45


def test_the_check_scores_the_demo_case(hub, scan_of, torso, tiny_model, monkeypatch, capsys):
    demo = hub.root / "datasets/jzhu35/EUReCA-demo/luna16_27966"
    demo.mkdir(parents=True)
    theta, grid = np.arange(0, 360, 2, dtype=np.float32), tiny_model.frame.grid
    scan = scan_of(theta + 90)
    stored = (scan.projections / scan.projections.max()).astype(np.float16)
    np.save(demo / "projections.npy", stored)
    np.save(demo / "angles.npy", theta)
    # The header is turned by 180°, as the authors' may be. Only the index counts.
    eureca.Volume(torso.on(grid), grid.moved(np.diag([-1, -1, 1, 1]))).save(demo / "gt_hu.nii.gz")
    command = ["models", "check", str(hub.model), "--precision", "fp32"]

    assert main(command) == 2
    assert "--yes" in capsys.readouterr().err and not hub.requests
    assert main([*command, "--yes"]) == 2
    output = capsys.readouterr()
    assert "27.59" in output.out and "does not reach the scores" in output.err

    views = REPORTED["eureca_main"][0].views
    result = eureca.reconstruct(scan[list(views)], "network", model=hub.model, grid=grid, precision="fp32")
    scores = eureca.compare(result, torso, "grid")
    monkeypatch.setitem(demo_check.REPORTED, "eureca_main", [Reported(views, scores.psnr_db, scores.ssim_3d)])
    monkeypatch.setattr(demo_check, "PSNR_TOLERANCE", 0.005)
    assert main([*command, "--demo", str(demo)]) == 0

    shutil.copy(demo / "angles.npy", demo / "projections.npy")
    assert main([*command, "--demo", str(demo)]) == main([*command, "--demo", str(hub.root)]) == 2
    assert main(["models", "check", str(tiny_model.path)]) == 2
    errors = capsys.readouterr().err
    assert "must have 180 views" in errors and "is not the demo case" in errors and "no scores" in errors
