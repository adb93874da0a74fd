import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tops.cli import main
from pytest_tops.profilers.ncu_work import cuda_work
from tests.profilers.made import (
    EXPORTS,
    FFMA,
    IDLE_TENSOR,
    MILLISECOND,
    OF_PEAK,
    TENSOR,
    TIME,
    Result,
    details,
)

ORIN = ("--device", "orin-nx-16gb")
INT8_PEAK = 8 * 4096 * 918e6
DENSE_INT8 = TENSOR.format("src_int8_sparsity_off")
FILLS = "lts__d_sectors_fill_sysmem.sum"
WRITES = "lts__t_sectors_aperture_sysmem_op_write.sum"
NO_FMA = {FFMA.replace("ffma", name): 0 for name in ("dfma", "ffma", "hfma")}


def flat(text):
    return " ".join(text.split())


def test_cutlass_is_held_against_the_gpu_alone_and_the_text_says_why(explain):
    text = flat(explain(Result().text, *ORIN))
    assert "34.36 TOPS SOL 57.1% of 60.16 TOPS" in text
    assert "The advertised 100 TOPS include 40 from the deep learning accelerators" in text


def test_a_wrong_answer_has_no_speed_and_exits_1(explain):
    text = Result(name="cutlass_good").text + Result(disposition="Incorrect").text
    good, bad = explain(text, *ORIN, "--json", status=1)["kernels"]
    assert (good["verified"], bad["sol"], bad["ops_per_second"]) == (True, None, None)
    shown = explain(text, *ORIN, status=1)
    assert shown.index("it gave a wrong answer") < shown.index("cutlass_good")


def test_an_error_of_ncu_is_shown_and_exits_1(explain):
    assert "said: LaunchFailed" in explain(
        "==ERROR== LaunchFailed\n" + details(MILLISECOND), status=1
    )


def test_a_raw_page_describes_its_own_gpu(explain):
    report = explain(EXPORTS / "h100-raw.csv", "--json")
    gemm, add = report["kernels"][0], report["kernels"][-1]
    assert (report["device"], report["missing"], report["command"]) == ("h100-80gb-hbm3", [], None)
    assert gemm["sol"] == pytest.approx(2 * 2048**3 / 44.896e-6 / (132 * 4096 * 1980e6))
    assert gemm["dram"] == pytest.approx(0.11760299)  # The compute-memory figure is 50.7%.
    assert (gemm["bound"], gemm["occupancy"]) == ("compute", pytest.approx(0.12017987))
    assert (add["bound"], add["launches"]) == ("memory", 2)
    assert add["roof"] == pytest.approx(add["dram"], rel=1e-3)


def test_efficiency_agrees_with_the_tensor_pipe_where_the_instruction_is_full_rate(explain):
    kernels = explain(EXPORTS / "h100-raw.csv", "--json")["kernels"]
    for kernel in (kernels[index] for index in (7, 8, 9, 11)):
        assert kernel["efficiency"] == pytest.approx(kernel["tensor_active"], rel=1e-3)


def test_a_details_page_gives_efficiency_but_no_sol(explain):
    report = explain(EXPORTS / "h100-details.csv", "--json")
    [kernel] = report["kernels"]
    assert (kernel["sol"], kernel["efficiency"]) == (None, pytest.approx(0.177, abs=1e-3))
    assert kernel["dram"] == pytest.approx(0.09, abs=1e-3)
    assert "SOL needs --device" in report["notes"][0]


def test_a_jetson_must_be_named_whatever_its_export_says(explain):
    attributes = {"device__attribute_clock_rate": "612000", "# SMs": ("SM", "16")}
    report = explain(details({**MILLISECOND, DENSE_INT8: 10**9, **attributes}), "--json")
    assert (report["device"], report["kernels"][0]["sol"]) == (None, None)
    assert "agx-orin-64gb" in report["notes"][0]
    assert "orin-nx" not in report["notes"][0]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (details(MILLISECOND, cc="9.0"), ORIN, "compute capability 9.0, which orin-nx-16gb is not"),
        (details({"# SMs": ("SM", "16")}), ORIN, "16 SMs"),
        (details(MILLISECOND), ("--device=orin",), "covers several devices"),
        (Result().text, ("--wall=3",), "--wall needs an ncu export"),
        ("a,b\n1,2\n", (), "`ncu --csv`"),
    ],
    ids=range(5),
)
def test_bad_input_is_a_message(explain, text, options, cause):
    assert cause in explain(text, *options, status=2)


def test_a_missing_file_is_a_message(explain, tmp_path):
    assert "none.csv: No such file" in explain(tmp_path / "none.csv", status=2)


@pytest.mark.parametrize("wall", ["0", "-1", "nan", "inf", "1,5"])
def test_wall_must_be_seconds(wall, capsys):
    with pytest.raises(SystemExit):
        main(["explain", "file", f"--wall={wall}"])
    assert "expected seconds" in capsys.readouterr().err


def test_five_seconds_at_half_of_peak_in_ten_is_a_quarter(explain):
    launches = [
        {
            TIME: ("s", time),
            DENSE_INT8: INT8_PEAK * time * sol,
            "Compute (SM) Throughput": ("%", busy),
        }
        for time, sol, busy in [(1, 0.9, 100), (4, 0.4, 75)]
    ]
    program = explain(details(*launches), *ORIN, "--wall=10", "--json")["program"]
    assert program == pytest.approx({"busy": 0.5, "sol": 0.25, "sm_throughput": 0.4, "dram": None})
    assert "SOL 25.0% utilisation (50.0%" in flat(explain(details(*launches), *ORIN, "--wall=10"))


def test_a_kernel_with_no_time_leaves_the_program_unknown(explain):
    program = explain(details(MILLISECOND, {TIME: ("", "n/a")}), "--wall=1", "--json")["program"]
    assert set(program.values()) == {None}


def test_tensor_types_add_up_and_cuda_cores_run_beside_them(explain):
    launch = {
        TIME: ("s", 1),
        DENSE_INT8: 0.3 * INT8_PEAK,
        TENSOR.format("src_fp16_dst_fp32_sparsity_off"): 0.4 * INT8_PEAK / 2,
        FFMA: 0.5 * 8 * 128 * 918e6,
    }
    [kernel] = explain(details(launch), *ORIN, "--json")["kernels"]
    assert (kernel["dtype"], kernel["sol"]) == ("fp16", pytest.approx(0.7))


@pytest.mark.parametrize(("read", "write", "dram"), [(30, 15, 0.45), (0, 0, 0.5)])
def test_a_jetsons_dram_use_is_its_controllers_or_else_its_caches(explain, read, write, dram):
    controller = "mcc__dram_throughput_op_{}" + OF_PEAK
    launch = {**MILLISECOND, **IDLE_TENSOR, **NO_FMA, FILLS: 1_000_000, WRITES: 600_000}
    launch.update(
        {controller.format("read"): ("%", read), controller.format("write"): ("%", write)}
    )
    [kernel] = explain(details(launch), *ORIN, "--json")["kernels"]
    assert (kernel["dram"], kernel["sol"]) == pytest.approx((dram, 0.5))
    assert (kernel["bytes"], kernel["bound"]) == (51.2e6, "memory")


@pytest.mark.parametrize(
    ("reads", "writes"),
    [
        ("aperture_sysmem_op_read_lookup_miss", "aperture_sysmem_op_write"),
        ("srcunit_tex_aperture_sysmem_op_read_lookup_miss", "aperture_sysmem_op_write"),
        ("op_read_lookup_miss", "op_write"),
        ("srcunit_tex_op_read_lookup_miss", "srcunit_tex_op_write"),
    ],
)
def test_any_counter_of_l2_read_misses_and_writes_gives_a_jetsons_traffic(explain, reads, writes):
    reads, writes = (f"lts__t_sectors_{name}.sum" for name in (reads, writes))

    def traffic(counters, cc="8.7"):
        return explain(details({**MILLISECOND, **counters}, cc=cc), "--json")["kernels"][0]["bytes"]

    assert traffic({reads: 300, writes: 100}) == 12800
    assert traffic({reads: 300, writes: 100, FILLS: 0}) == 12800
    assert traffic({reads: 290, writes: 100, FILLS: 300}) == 12800  # Reads are counted once.
    assert traffic({reads + ".per_second": ("sector/us", "0.3"), writes: 0}) == pytest.approx(9600)
    assert traffic({reads: 300}) is traffic({writes: 100}) is None
    assert traffic({reads: 300, writes: 100}, cc="9.0") is None


@pytest.mark.parametrize(
    ("cc", "millions", "expected"),
    [
        ("8.7", {"ffma": 100, "hfma": 7}, {"fp32": 200}),
        ("9.0", {"dfma": 100, "hfma": 7}, {"fp64": 200}),
        ("11.0", {"fadd": 100, "hfma": 7}, {"fp32": 100}),
        ("8.7", {"ffma": 100, "hfma": 20}, {"fp32": 200, "fp16": 80}),
        ("8.7", {"ffma": 100, "hfma": 7, "hmul": 1}, {"fp32": 200, "fp16": 30}),
        ("7.2", {"ffma": 100, "hfma": 7}, {"fp32": 200, "fp16": 28}),
    ],
)
def test_the_compilers_moves_are_not_fp16_work(explain, cc, millions, expected):
    counters = {FFMA.replace("ffma", name): n * 10**6 for name, n in millions.items()}
    [kernel] = explain(details({**MILLISECOND, **counters}, cc=cc), "--json")["kernels"]
    assert {work["dtype"]: work["ops"] / 10**6 for work in kernel["work"]} == expected


@given(ffma=st.integers(0, 10**6), hfma=st.integers(1, 10**6))
def test_fp16_is_never_taken_for_moves_when_it_is_the_main_work(ffma, hfma):
    counter = "sm__sass_thread_inst_executed_op_{}_pred_on"
    totals = {counter.format("ffma"): ffma, counter.format("hfma"): hfma}
    ops = {work.dtype: work.ops for work in cuda_work(totals, 0, (8, 7))}
    assert max(ops.values()) == max(2 * ffma, 4 * hfma)


def test_a_kernel_whose_fp16_went_uncounted_is_not_called_memory_bound(explain):
    launch = {**MILLISECOND, **IDLE_TENSOR, **NO_FMA, FILLS: 1000, WRITES: 0}
    del launch[FFMA.replace("ffma", "hfma")]
    report = explain(details(launch), *ORIN, "--json")
    assert (report["kernels"][0]["bound"], report["kernels"][0]["roof"]) == (None, None)
    assert "CUDA-core operations (fp16)" in report["missing"]


@pytest.mark.parametrize(("options", "dram"), [(ORIN, 0.5), ((), None)])
def test_a_jetsons_dram_counter_that_reads_zero_is_no_reading(explain, options, dram):
    dead = {name + OF_PEAK: ("%", 0) for name in ("gpu__dram_throughput", "mcc__dram_throughput")}
    launch = {**MILLISECOND, **dead, "dram__bytes.sum": ("byte", 0), FILLS: 1_600_000, WRITES: 0}
    [kernel] = explain(details(launch), *options, "--json")["kernels"]
    assert (kernel["bytes"], kernel["dram"]) == (51.2e6, dram and pytest.approx(dram))
    [kernel] = explain(details(launch, cc="9.0"), "--json")["kernels"]
    assert (kernel["bytes"], kernel["dram"]) == (0, 0)


@pytest.mark.parametrize(
    ("launch", "options", "note"),
    [
        ({DENSE_INT8: INT8_PEAK / 500}, ORIN, "above 100% is not possible"),
        ({"SM Frequency": ("Mhz", "306")}, ORIN, "below the rated 918 MHz"),
        ({"# SMs": ("SM", "4")}, ORIN, "4 of the device's 8 SMs"),
        ({TENSOR.format("src_int8"): 10**9}, ORIN, "taken as dense"),
        ({TENSOR.format("src_int1"): 10**9}, ORIN, "no known int1 peak"),
        ({}, ("--wall=0.0001",), "longer than --wall"),
    ],
)
def test_what_would_mislead_gets_a_note(explain, launch, options, note):
    assert note in flat(explain(details({**MILLISECOND, **launch}), *options))
    assert note not in flat(explain(details(MILLISECOND), *ORIN))


@pytest.mark.parametrize(
    ("cc", "present", "absent"),
    [
        ("9.0", ["gpu__dram_throughput", "ops_path"], ["mcc__", "sudo"]),
        ("8.7", ["mcc__", FILLS, "ops_path", "sudo"], ["dram__bytes", "gpu__dram"]),
        ("11.0", ["mcc__", FILLS, "ops_path", "sudo"], ["dram__bytes", "gpu__dram"]),
        ("7.2", [FILLS, "pipe_tensor", "sudo"], ["dram", "ops_path"]),
    ],
)
def test_the_command_suits_the_chip(explain, cc, present, absent):
    command = explain(details(MILLISECOND, cc=cc), "--json")["command"]
    assert [word for word in [*present, *absent] if word in command] == present


def test_a_shell_passes_the_command_on_with_the_files_name_as_text(explain, saved, tmp_path):
    path = saved(details(MILLISECOND, cc="9.0"), "-a $(echo b); 'c' 5%p.csv")
    saved('#!/bin/sh\nprintf "%s\\n" "$@"', "ncu").chmod(0o755)
    words = subprocess.check_output(
        ["/bin/sh", "-c", explain(path, "--json")["command"]],
        env={"PATH": os.fspath(tmp_path)},
        text=True,
    ).splitlines()
    options = dict(zip(words, words[1:]))
    assert options["--clock-control"] == "none"
    assert options["--log-file"] == "./-a $(echo b); 'c' 5%%p-full.csv"
    assert r"regex:^sm__ops_path_tensor_.*\.sum$" in options["--metrics"].split(",")
    assert options[options["--metrics"]] == "YOUR_PROGRAM"


def test_a_long_name_fits_80_columns_and_cannot_act_on_the_terminal(explain):
    name = "void gemm<\x1b]0;x\x07" + "Shape<128, 64>, " * 200 + "Last>(Params)"
    text = explain(details(MILLISECOND, name=name))
    assert max(map(len, text.splitlines())) == 80
    assert "void gemm<\\x1b]0;x\\x07" in text
    assert "Last>(Params)" in text
    assert explain(details(MILLISECOND, name=name), "--json")["kernels"][0]["name"] == name


def test_a_kernels_name_cannot_be_a_command_for_a_ci_server(explain):
    export = details(MILLISECOND, name="::error::x ##[error]y")
    assert "\n:\\:error::x #\\#[error]y\n" in explain(export)


def test_the_text_shows_the_twenty_longest_kernels(explain):
    text = explain("".join(details({TIME: ("ms", n)}, name=f"k{n}") for n in range(1, 24)))
    assert [line for line in text.splitlines() if line[:1] == "k"] == [
        f"k{n}" for n in range(23, 3, -1)
    ]
    assert "the other 3 kernels" in text
