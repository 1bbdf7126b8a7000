import json

import pytest

import stoker
from stoker.cli import main


def test_bench_reports_as_json(write, device, capsys):
    path = write({"x": [1, None] * 500, "name": ["a"] * 1000})
    assert main(["bench", str(path), "--json", "--batch-size=300", f"--device={device}"]) == 0
    printed = capsys.readouterr()
    report = json.loads(printed.out)
    assert (report["rows"], report["batches"], report["columns"]) == (1000, 4, 1)
    assert report["rows_per_second"] == pytest.approx(1000 / report["seconds"])
    assert 0 < report["peak_host_bytes"] <= report["memory_limit"]
    assert report["limiting_stage"] in [*report["stage_load"], "caller"]
    assert "name (string)" in printed.err
    assert "100%" in printed.err


def test_bench_finds_that_gzip_is_limited_by_decompression(write, capsys):
    values = [i * i % 1_000_003 for i in range(1_000_000)]
    path = write({"x": values}, compression="gzip", compression_level=1, use_dictionary=False)
    assert main(["bench", str(path), "--device=cpu", "--threads=1"]) == 0
    printed = capsys.readouterr().out
    assert "rows/s" in printed
    assert "limited by   decompress" in printed


def test_errors_are_one_line(tmp_path, capsys):
    assert main(["bench", str(tmp_path / "missing")]) == 1
    assert capsys.readouterr().err == f"stoker: {tmp_path}/missing: No such file or directory\n"


def test_the_version_says_what_kind_of_build_this_is(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert ("CPU-only" in capsys.readouterr().out) != stoker.built_with_cuda()
