"""Tests against the real Slurm that `.ci/slurm start` runs. They never submit to any other."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from nipype import Function, MapNode, Node, Workflow

from nipype_orgp import InputError
from nipype_orgp.interfaces import ExtractFeatures, ORGPFit, ORGPPredict
from nipype_orgp.tables import read_excluded
from nipype_orgp.workflows import init_recon_wf, slurm
from nipype_orgp.workflows.running import run_workflow
from nipype_orgp.workflows.slurm import SlurmPlugin
from nipype_orgp.workflows.slurm_commands import given_options
from tests.cli.support import read, shrink_hippocampus
from tests.cluster.lab import orgp, wait_until
from tests.workflows import toys

pytestmark = pytest.mark.slow

STATE = os.environ.get("ORGP_TEST_SLURM")
needs_slurm = pytest.mark.skipif(
    not (STATE and Path(STATE, "slurm.conf").exists()), reason='no test Slurm: eval "$(.ci/slurm start)"'
)


@pytest.fixture(autouse=True)
def only_the_test_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CONF", f"{STATE}/slurm.conf")
    monkeypatch.delenv("LOGNAME", raising=False)  # which Nipype's plugin cannot do without


def jobs_of(lab):
    """Return Slurm's own record of each ended job that was submitted from this lab."""
    lines = Path(STATE, "jobs.log").read_text().splitlines()
    return [
        dict(word.partition("=")[::2] for word in line.split()) for line in lines if f"={lab.root} " in line
    ]


def queued(lab):
    listed = subprocess.run(["squeue", "-h", "-o", "%i %r %Z"], capture_output=True, text=True, check=True)
    return dict(line.split()[:2] for line in listed.stdout.splitlines() if line.endswith(str(lab.root)))


def allocation(item=None):
    import os

    if item == "bad":
        raise ValueError("a bad item")
    return {key: os.environ.get(f"SLURM_{key}") for key in ("JOB_ID", "MEM_PER_NODE", "CPUS_PER_TASK")}


def graph(*nodes):
    wf = Workflow("theirs")
    wf.add_nodes(nodes)
    return wf


def on_slurm(wf, work="work", **arguments):
    return run_workflow(wf, plugin="SLURM", work_dir=work, plugin_args={"queue_interval": 0.3, **arguments})


@needs_slurm
def test_each_reconstruction_is_one_job_with_its_memory_and_threads(lab, model_file):
    for label in ("01", "02", "03"):
        lab.scan(label, fails=label == "02")
    arguments = ["participant", "--model", model_file, "--omp-nthreads", 2, "--recon-mem-gb", 3.5]
    arguments += ["--sbatch-args", "--time=7", "--work-dir", "it's my 100%j work"]
    result = lab.bids(*arguments, plugin="SLURM")
    assert result.exit_code == 1
    assert "sub-02  recon-all failed" in result.output
    assert len(lab.table("sub-03", "predictions")) == 1
    wait_until(lambda: len(jobs_of(lab)) == 3)
    assert {(job["Tres"].split(",node")[0], job["TimeLimit"]) for job in jobs_of(lab)} == {
        ("cpu=2,mem=3.50G", "7")
    }
    assert len({call["slurm"]["SLURM_JOB_ID"] for call in lab.calls()}) == 3

    lab.scan("00")
    lab.bids(*arguments, plugin="SLURM")
    wait_until(lambda: not queued(lab))
    assert len(jobs_of(lab)) == len(lab.calls()) == 4


@needs_slurm
def test_a_study_takes_a_job_for_each_step_and_none_for_a_stats_file(lab, table_tools, simulated):
    study = [simulated / "subjects", "--participants", simulated / "participants.tsv", "--folds", 2]
    result = orgp("run", *study, "--extractor", "freesurfer", "--plugin", "SLURM", "-o", lab.out)
    assert result.exit_code == 0, result.output
    assert (lab.out / "report.html").exists()
    wait_until(lambda: not queued(lab))
    steps = ["evaluate", "maps", "report", "stats2table"]
    assert sorted(job["Name"].partition(".")[0] for job in jobs_of(lab)) == steps


@needs_slurm
def test_an_unchanged_node_is_no_job_and_a_refusal_comes_back_as_itself(lab):
    for _ in range(2):
        assert Path(on_slurm(toys.graph("a", "b", chained=True))["toy1"].get_output("out_file")).exists()
    wait_until(lambda: not queued(lab))
    assert len(jobs_of(lab)) == 2
    with pytest.raises(InputError, match=r"^not\n  so$"):
        on_slurm(toys.graph("refuse", text="not\n  so"))


@needs_slurm
def test_nipypes_own_slurm_plugin_submits_no_job_for_a_cached_node(lab, simulated, monkeypatch):
    monkeypatch.setenv("LOGNAME", "tester")
    subjects = shutil.copytree(simulated / "subjects", lab.root / "study")
    new_people = [
        shutil.copytree(folder, lab.root / "new" / folder.name) for folder in sorted(subjects.iterdir())[:2]
    ]

    def run():
        """Run the graph. Return the names of all jobs so far, and the new scores."""
        features = Node(ExtractFeatures(sources=subjects), name="features")
        fit = Node(ORGPFit(participants_file=simulated / "participants.tsv"), name="fit")
        predict = MapNode(ORGPPredict(), iterfield="features_file", name="predict")
        predict.inputs.features_file = [[folder] for folder in new_people]
        wf = Workflow("theirs", base_dir=str(lab.root / "work"))
        wf.config["execution"] = {"poll_sleep_duration": 0.5}
        wf.connect(features, "features_file", fit, "features_file")
        wf.connect(fit, "model_file", predict, "model_file")
        nodes = {node.name: node for node in wf.run(plugin="SLURM", plugin_args={"sbatch_args": "--mem=2G"})}
        wait_until(lambda: not queued(lab))
        scores = [read(file)["orchid"][0] for file in nodes["predict"].get_output("predictions_file")]
        return sorted(job["Name"].partition(".")[0] for job in jobs_of(lab)), scores

    jobs, scores = run()
    assert jobs == ["_predict0", "_predict1", "features", "fit", "predict"]
    assert run() == (jobs, scores)

    shrink_hippocampus(new_people[0])
    more_jobs, new_scores = run()
    assert more_jobs == sorted([*jobs, "_predict0", "predict"])
    assert new_scores[0] != scores[0] and new_scores[1] == scores[1]


@needs_slurm
def test_samseg_takes_a_job_for_each_scan_and_more_memory_after_a_kill(lab, monkeypatch):
    monkeypatch.setenv("STANDIN_KILLED", "1")
    result = orgp("segment", lab.image("a.nii.gz", "a"), "-o", lab.out, "--plugin", "SLURM")
    assert result.exit_code == 0, result.output
    wait_until(lambda: len(jobs_of(lab)) == 2)
    asked = [(job["Tres"].split(",node")[0], job["TimeLimit"]) for job in jobs_of(lab)]
    assert asked == [("cpu=1,mem=7G", "120"), ("cpu=1,mem=14G", "120")]


@needs_slurm
def test_a_finished_subject_in_a_graph_is_no_job(lab):
    images = {name: lab.image(f"{name}.nii.gz", name) for name in "ab"}
    lab.finished(lab.subjects / "a", images["a"])
    nodes = on_slurm(init_recon_wf(images, t1_files=images, subjects_dir=lab.subjects))
    assert len(nodes["gather"].get_output("subject_dirs")) == 2
    wait_until(lambda: not queued(lab))
    assert [job["Name"].partition(".")[0] for job in jobs_of(lab)] == ["recon_b"]


@needs_slurm
def test_a_job_that_slurm_ends_is_listed_and_the_graph_goes_on(lab, monkeypatch):
    images = {name: lab.image(f"{name}.nii.gz", name) for name in "ab"}
    monkeypatch.setenv("STANDIN_PAUSE", "a:running")
    cancel = f'(until [ -e {lab.home}/paused ]; do sleep 0.1; done; scancel "$SLURM_JOB_ID") &'
    wf = init_recon_wf(images, t1_files=images, subjects_dir=lab.subjects, skip_invalid=True)
    nodes = on_slurm(wf, template=f"#!/bin/bash\n[[ $SLURM_JOB_NAME == recon_a.* ]] && {cancel}")
    assert nodes["gather"].get_output("subject_dirs") == [str(lab.subjects / "b")]
    (lost,) = read_excluded(nodes["gather"].get_output("excluded_file"))
    assert all(words in lost.reason for words in ("#@# MotionCor", "Slurm ended its job", "CANCELLED"))


@needs_slurm
def test_jobs_outlive_a_killed_run_and_the_next_run_waits_for_them(lab):
    lab.scan("01")
    with lab.running("--plugin", "SLURM", pause="sub-01:running") as first:
        os.killpg(first.pid, signal.SIGKILL)
        first.join()
        with lab.running("--plugin", "SLURM") as second:
            wait_until(lambda: "Dependency" in queued(lab).values())
            (lab.home / "paused").unlink()
            assert second.exit_status() == 0, second.said()
    assert lab.reconstructed() == ["sub-01"]
    assert len(lab.table("sub-01", "features")) == 1


@needs_slurm
def test_ctrl_c_cancels_waiting_jobs_and_lets_running_ones_finish(lab):
    for label in ("01", "02"):
        lab.scan(label)
    with lab.running("--plugin", "SLURM", "--omp-nthreads", 4, pause="*:running") as process:
        wait_until(lambda: len(queued(lab)) == 2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.exit_status() == 130
        (running,) = queued(lab)
    assert f"scancel {running}" in process.said()
    wait_until(lambda: not queued(lab))
    assert sorted(job["JobState"] for job in jobs_of(lab)) == ["CANCELLED", "COMPLETED"]
    assert len(list(lab.built.glob("sub-*"))) == 1


@needs_slurm
def test_any_nodes_resources_reach_sbatch_and_a_mapnodes_items_are_jobs(lab):
    mapped = MapNode(Function(function=allocation), iterfield="item", name="mapped", mem_gb=0.5, n_procs=2)
    mapped.inputs.item = [1, 2]
    own = Node(Function(function=allocation), name="own")
    own.plugin_args = {"sbatch_args": "--mem=700M"}
    nodes = on_slurm(graph(mapped, own, Node(Function(function=allocation), name="plain")))
    first, second = nodes["mapped"].get_output("out")
    assert first["JOB_ID"] != second["JOB_ID"]
    assert (first["MEM_PER_NODE"], first["CPUS_PER_TASK"]) == ("512", "2")
    assert [nodes[name].get_output("out")["MEM_PER_NODE"] for name in ("own", "plain")] == ["700", "2048"]


@needs_slurm
@pytest.mark.parametrize("local", [False, True])
def test_a_node_that_fails_fails_the_run(lab, local):
    node = Node(Function(function=allocation), name="node", run_without_submitting=local)
    node.inputs.item = "bad"
    with pytest.raises(RuntimeError, match="a bad item"):
        on_slurm(graph(node))


@needs_slurm
def test_a_job_that_never_ran_does_not_pass_off_the_last_result(lab):
    node = Node(Function(function=allocation), name="node", base_dir="work/theirs")
    node.run()
    node = Node(Function(function=allocation), name="node")
    node.inputs.item = "new"
    with pytest.raises(InputError, match="node did not finish"):
        on_slurm(graph(node), template="#!/bin/sh\nexit 0")


@needs_slurm
def test_slurms_refusal_is_shown(lab):
    with pytest.raises(InputError, match=r"(?s)Slurm refused a job.*nvalid partition.*--sbatch-args"):
        on_slurm(graph(Node(Function(function=allocation), name="node")), sbatch_args="--partition=none")


def test_a_machine_without_slurm_says_so(lab, no_freesurfer):
    with pytest.raises(InputError, match="sbatch is not on the PATH"):
        graph(Node(Function(function=allocation), name="node")).run(SlurmPlugin())


@needs_slurm
def test_a_time_is_asked_for_within_the_partitions_limit_unless_the_user_gives_one(lab):
    short = f"PartitionName=short{os.getpid()}"
    subprocess.run(["scontrol", "create", short, "Nodes=ALL", "DefaultTime=1", "MaxTime=1-02:03"], check=True)
    nodes = []
    for name, hours, theirs in (
        ("stated", 1.5, ""),
        ("capped", 48, ""),
        ("given", 48, "-t 5"),
        ("none", None, ""),
    ):
        nodes.append(Node(Function(function=allocation), name=name))
        nodes[-1].plugin_args = {"time_hours": hours, "sbatch_args": theirs}
    try:
        on_slurm(graph(*nodes, Node(toys.Toy(does="a"), name="step")), sbatch_args=f"-p short{os.getpid()}")
        wait_until(lambda: len(jobs_of(lab)) == 5)
    finally:
        subprocess.run(["scontrol", "delete", short], check=False)
    minutes = {job["Name"].partition(".")[0]: int(job["TimeLimit"]) for job in jobs_of(lab)}
    assert minutes == {"stated": 90, "capped": 26 * 60 + 3, "given": 5, "none": 1, "step": 480}


def hog():
    import os
    import time

    held = b"x" * (400 << 20)
    time.sleep(60 if int(os.environ["SLURM_MEM_PER_NODE"]) < 600 else 0)
    return os.environ["SLURM_MEM_PER_NODE"], len(held)


@needs_slurm
def test_a_job_that_slurm_kills_for_memory_is_told_apart_and_tried_with_more(lab):
    node = Node(Function(function=hog), name="hog", mem_gb=0.375)
    with pytest.raises(InputError, match=r"job \d+ for lack of memory. Ask for more than 0.375 GB"):
        on_slurm(graph(node))
    node = Node(Function(function=hog), name="hog", mem_gb=0.375)
    node.plugin_args = {"max_mem_gb": 4}
    assert on_slurm(graph(node))["hog"].get_output("out")[0] == "768"


RUN = 'bash "${@: -1}" > /dev/null'


@pytest.fixture
def mock(lab, monkeypatch):
    """Scripts in place of Slurm's commands, for what needs an accounting database or an outage."""

    def mock(**scripts):
        (folder := lab.root / "mocks").mkdir()
        for name, script in {"squeue": "", "scancel": "", "sinfo": "", **scripts}.items():
            counted = f'echo "$*" >> {name}.calls; n=$(wc -l < {name}.calls)'
            (folder / name).write_text(f"#!/bin/bash\n{counted}\n{script}\n")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return mock


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(slurm, "time", SimpleNamespace(sleep=waits.append, monotonic=time.monotonic))
    return waits


def calls(name):
    return Path(f"{name}.calls").read_text().splitlines() if Path(f"{name}.calls").exists() else []


def plain(*names):
    return graph(*(Node(Function(function=allocation), name=name) for name in names))


@pytest.mark.parametrize(
    "said", ["QOSMaxSubmitJobPerUserLimit", "Unable to contact slurm controller (connect failure)"]
)
def test_a_full_queue_or_an_outage_is_waited_out_and_squeue_is_not_called_for_each_job(said, mock, waits):
    mock(
        sbatch=f'if ((n >= 2 && n <= 11)); then echo "sbatch: error: {said}" >&2; exit 1; fi; {RUN}; echo $n'
    )
    nodes = on_slurm(plain("a", "b"), queue_interval=600, max_tries=2)
    assert all(node.get_output("out") for node in nodes.values())
    assert len(calls("sbatch")) == 12
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert not calls("squeue") and not calls("scancel")


def test_with_no_job_alive_the_waiting_ends_after_an_hour(mock, waits):
    mock(sbatch='echo "Unable to contact slurm controller (connect failure)" >&2; exit 1')
    with pytest.raises(InputError, match="Unable to contact"):
        on_slurm(plain("a"))
    assert 3600 < sum(waits) < 4500


def test_an_accounts_time_limit_is_not_waited_for(mock, waits, caplog):
    said = "QOSMaxWallDurationPerJobLimit: Job violates accounting/QOS policy (job submit limit, ...)"
    mock(sbatch=f'if [[ $* == *--time=* ]]; then echo "{said}" >&2; exit 1; fi; {RUN}; echo $n')
    on_slurm(toys.graph("a"))
    assert "less time than" in caplog.text
    with pytest.raises(InputError, match="MaxWall"):
        on_slurm(toys.graph("b"), sbatch_args="--time=9-0")
    assert not waits


def test_jobs_on_other_clusters_are_tracked_and_cancelled_there(mock, caplog):
    """Both jobs are number 7. The one on `far` starts after five listings, and the other never."""
    mock(
        sbatch='if ((n == 1)); then echo "${@: -1}" > script; echo "7;far"; else echo "7;near"; fi',
        squeue="""[[ $1 == --clusters=* ]] || exit 0
            echo "CLUSTER: ${1#*=}"; echo "7 Priority"
            if ((n == 10)); then bash "$(cat script)" > /dev/null; fi""",
    )

    def interrupt(node, status):
        assert status != "exception"
        if status == "end":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        on_slurm(plain("a", "b"), sbatch_args="-M far,near", queue_interval=0, status_callback=interrupt)
    assert "--clusters=near --state=PENDING 7" in calls("scancel")
    assert "scancel --clusters=near 7" in caplog.text


def test_the_users_own_options_are_found_wherever_sbatch_reads_them(monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "second")
    given = given_options(["--time-min=5", "-Mfar"], "#!/bin/sh\n#SBATCH -p first --mem-per-cpu 1G # it's so")
    assert vars(given) == {"time": None, "partition": "second", "clusters": "far", "mem": "1G"}


@pytest.mark.parametrize("variable", ["SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"])
def test_memory_may_be_set_by_any_of_sbatchs_variables(monkeypatch, variable):
    monkeypatch.setenv(variable, "3G")
    assert given_options([], "#!/bin/sh").mem == "3G"


@pytest.mark.parametrize(
    ("between", "is_read"),
    [("", True), ("  \n  # a comment", True), ("module load freesurfer", False), ("\tset -e", False)],
)
def test_a_template_is_read_up_to_its_first_command(between, is_read):
    given = given_options([], f"#!/bin/sh\n#SBATCH --time=5\n{between}\n#SBATCH --mem=1G\n")
    assert (given.time, given.mem) == ("5", "1G" if is_read else None)


def test_arguments_for_sbatch_with_an_open_quote_are_refused(mock):
    mock(sbatch="echo 1")
    with pytest.raises(InputError, match="arguments for sbatch cannot be read: No closing quotation"):
        on_slurm(plain("a"), sbatch_args="--comment='my study")
    assert not calls("sbatch")


def test_a_job_is_not_given_up_while_squeue_fails(mock, caplog):
    mock(
        sbatch='echo "${@: -1}" > script; echo 7',
        squeue='if ((n == 3)); then bash "$(cat script)" > /dev/null; fi; echo "no answer" >&2; exit 1',
    )
    assert on_slurm(plain("a"), queue_interval=0)["a"].get_output("out")
    assert "taken to be alive, though squeue failed: no answer" in caplog.text


def test_a_job_that_the_partition_will_never_start_is_reported(mock, caplog):
    mock(sbatch="echo 7", squeue='if ((n == 1)); then echo "7 PartitionTimeLimit"; fi')
    with pytest.raises(InputError, match="Slurm ended its job 7"):
        on_slurm(plain("a"), queue_interval=0)
    assert "A job cannot start (PartitionTimeLimit)" in caplog.text


def test_if_no_machine_has_more_memory_the_job_that_ran_is_reported(mock):
    mock(
        sbatch="""if ((n > 1)); then echo "Requested node configuration is not available" >&2; exit 1; fi
            echo "Detected 1 oom-kill event" > "$(dirname "${@: -1}")/slurm.out"; echo 7"""
    )
    node = Node(Function(function=allocation), name="node", mem_gb=3)
    node.plugin_args = {"max_mem_gb": 100}
    with pytest.raises(InputError, match=r"(?s)job 7 for lack of memory. Ask for more than 3 GB.*oom-kill"):
        on_slurm(graph(node), queue_interval=0)
    assert "--mem=6144M" in calls("sbatch")[1]


def test_a_segmentation_whose_job_raised_is_listed_and_the_graph_goes_on(lab, mock):
    """The job of scan a finds no run_samseg, as on a machine that lacks the module."""
    mock(sbatch=f"[[ $* == *=recon_a.* ]] && PATH=/usr/bin:/bin; {RUN}; echo $n")
    images = {name: lab.image(f"{name}.nii.gz", name) for name in "ab"}
    where = {"t1_files": images, "subjects_dir": lab.subjects}
    gather = on_slurm(init_recon_wf(images, segmenter="samseg", skip_invalid=True, **where))["gather"]
    assert gather.get_output("subject_dirs") == [str(lab.subjects / "b")]
    (lost,) = read_excluded(gather.get_output("excluded_file"))
    assert "failed: SAMSEG is needed to segment a" in lost.reason
