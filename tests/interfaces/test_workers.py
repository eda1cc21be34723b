import multiprocessing

from nipype_orgp.interfaces import ORGPEvaluate


def test_an_evaluation_in_a_worker_leaves_no_process_for_it_to_wait_on(study, tmp_path, monkeypatch):
    monkeypatch.setattr("nipype_orgp.evaluation.parallel.WORTH_WORKERS_SECONDS", 0)
    context = multiprocessing.get_context("fork")
    during, after = context.Value("i", -1), context.Value("i", -1)

    class Watched(ORGPEvaluate):
        def _post_run_hook(self, runtime):
            during.value = len(multiprocessing.active_children())
            return runtime

    def work():
        given = {"features_file": study.subjects, "participants_file": study.participants}
        Watched(**given, folds=3, num_threads=2).run(cwd=tmp_path)
        after.value = len(multiprocessing.active_children())
        for child in multiprocessing.active_children():
            child.terminate()

    worker = context.Process(target=work)
    worker.start()
    worker.join()
    assert during.value > 0 and after.value == 0
