"""What a job writes is seen, and rolled back whether a glob names it or not."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from journals import until_sealed
from lab import wait_for
from story import define, runs
from wall import tree

CHAIN = {"RUNNING": "chunk", "DEPENDENCIES": "SIM-1", "RETRIALS": 1}
FAIL_ONCE = "[ %FAIL_COUNT% != 0 ]"
FAIL_IN_2 = "[ %CHUNK%.%FAIL_COUNT% != 2.0 ]"
BIG = 3 << 20


def log_of(lab, job):
    return lab.stint("logs", "run", job).stdout


def build(lab, name, source, *flags):
    compiler = "gfortran" if name.endswith(".f90") else "gcc"
    program = lab.folder / Path(name).stem
    lab.command(compiler, lab.write(name, source), "-o", program, *flags)
    return program


def static_appender(lab):
    source = '#include <stdio.h>\nint main(int n, char** v) { return fputs("line\\n", fopen(v[1], "a")) < 0; }'
    return build(lab, "append.c", source, "-static")


def kept_bytes(lab):
    return sum(path.stat().st_size for path in (lab.run_dir / "kept").rglob("*") if path.is_file())


CHANGES = {
    "a new file and folder": "mkdir -p x/y; echo new >x/y/z; mkfifo x/pipe",
    "an append": "echo more >>a",
    "an overwrite": "echo other >a",
    "sed -i": "sed -i s/a/aa/ a",
    "a rewrite in place": "printf X | dd of=a conv=notrunc",
    "a truncation": "truncate -s 1 a",
    "a removal": "rm a; rm -r d",
    "a rename, and a change after it": "mv a c; echo more >>c; echo new >a",
    "a swap": "mv a c; mv b a; mv c b",
    "a rename over another": "mv a b; echo over >b",
    "a moved folder": "mv d e; echo over >e/f; mkdir d; echo new >d/g",
    "links": "ln a hard; echo over >hard; ln -sfn b soft; ln -s a new",
    "a write through a link": "echo over >soft",
    "a link that becomes a folder": "rm to_d; mkdir to_d; echo new >to_d/f",
    "a folder that becomes a link": "mkdir x; echo new >x/f; rm -r x; ln -s d x",
    "gzip, which refuses a file with two names": "mv a c; gzip c b",
    "a move out of the campaign": "mv a d ../..",
    "Python": "python3 -c \"import os, shutil; shutil.copy('a', 'b'); os.replace('b', 'd/f');"
    " open('a', 'r+').write('Y')\"",
    "tar and rsync": "tar -C d -cf t.tar .; tar -xf t.tar; rsync -a a d/f",
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_next_attempt_meets_the_files_as_the_first_did(lab, change):
    for name in ("a", "b", "d/f"):
        lab.write(f"run/work/{name}", f"{name} as staged\n").chmod(0o750)
    (lab.work / "d/empty").mkdir()
    (lab.work / "soft").symlink_to("a")
    (lab.work / "to_d").symlink_to("d")

    def state():
        stats = {name: (lab.work / name).stat() for name in ("a", "b", "d/f")}
        return tree(lab.work, but=["done"]), {name: (each.st_mode, each.st_mtime_ns) for name, each in stats.items()}

    before = state()
    script = f"if [ %FAIL_COUNT% = 0 ]; then {change}; touch ../../changed; exit 1; fi; touch done"
    define(lab, A={"RETRIALS": 1, "SCRIPT": script, "SEAL": {"OUTPUTS": "done"}})
    lab.run()
    assert (lab.folder / "changed").exists() and state() == before
    assert "cannot be seen" not in log_of(lab, "A")


def test_what_is_ignored_or_lies_elsewhere_stays(lab):
    script = f"mkdir -p logs; echo x | tee -a a.log logs/b.log logs/c ../../outside >>out; {FAIL_ONCE}"
    define(lab, A={"RETRIALS": 1, "SCRIPT": script, "SEAL": {"AUTO": True, "IGNORE": ["*.log", "logs/c"]}})
    lab.run()
    assert [len((lab.work / name).read_text().split()) for name in ("a.log", "logs/b.log", "logs/c", "out")] == [
        2,
        2,
        2,
        1,
    ]
    assert f"outside the campaign's folders: {lab.folder}/outside" in log_of(lab, "A")
    assert [Path(file["path"]).name for file in lab.journals.seal("A")["snapshot"]["files"]] == ["out"]


def test_a_section_without_a_seal_is_told_what_was_left(lab):
    define(lab, A={"RETRIALS": 1, "SCRIPT": f"echo line >>out; {FAIL_ONCE}"})
    lab.run()
    assert (lab.work / "out").read_text() == "line\n" * 2
    assert f"Attempt 1 has left changed: {lab.work}/out" in log_of(lab, "A")
    assert not list(lab.run_dir.glob("tracking/A.*"))


@pytest.mark.parametrize("is_older", [True, False])
def test_a_file_that_a_job_beside_it_writes_too_is_named_and_left(lab, is_older):
    if is_older:
        lab.write("run/work/progress", "")
    define(
        lab,
        A={"RETRIALS": 1, "SCRIPT": f"echo A >>progress; {until_sealed('B')}; {FAIL_ONCE}", "SEAL": "auto"},
        B={"SCRIPT": "until grep -s A progress; do sleep 0.1; done; echo B >>progress"},
    )
    lab.run()
    assert (lab.work / "progress").read_text().split() == ["A", "B", "A"]
    assert f"another job has written them too: {lab.work}/progress" in log_of(lab, "A")


def test_a_wide_glob_takes_nobody_elses_files(lab):
    wait = "touch ../../at; until [ -e ../../gate ]; do sleep 0.1; done"
    script = f"if [ %CHUNK% = 2 ]; then {wait}; fi; {FAIL_IN_2}; echo %CHUNK% >r_%CHUNK%"
    define(lab, 4, SIM=CHAIN | {"SCRIPT": script, "SEAL": {"RESTARTS": "r_*", "RETAIN": {"LAST": 1}}})
    daemon = lab.start()
    wait_for((lab.folder / "at").exists)
    mine = lab.write("run/work/r_mine", "mine\n")
    os.utime(lab.work / "r_1")
    lab.write("gate", "")
    lab.finish(daemon)
    assert sorted(path.name for path in lab.work.iterdir()) == ["r_4", "r_mine"]
    lab.stint("rerun", "run", "1_SIM", "--yes")
    assert mine.exists()


@pytest.mark.parametrize(
    "seal", ["auto", {"STATE": "md.trj"}, {"OUTPUTS": "*.trj"}, {"RESTARTS": "r_%CHUNK%"}], ids=str
)
def test_a_file_that_only_grows_is_not_copied(lab, seal):
    script = f"touch r_%CHUNK%; head -c {BIG} /dev/zero | tr '\\0' %CHUNK% >>md.trj; {FAIL_IN_2}"
    define(lab, 4, SIM=CHAIN | {"SCRIPT": script, "SEAL": seal})
    lab.run()
    whole = b"".join(str(chunk).encode() * BIG for chunk in (1, 2, 3, 4))
    assert (lab.work / "md.trj").read_bytes() == whole and kept_bytes(lab) == 0
    lab.stint("rerun", "run", "2_SIM", "--yes")
    lab.run()
    assert (lab.work / "md.trj").read_bytes() == whole and runs(lab, "1_SIM") == 1


def test_state_that_does_not_change_is_read_once_and_not_copied(lab):
    lab.write("run/work/grid", b"x" * BIG)
    lab.workflow("""
        EXPERIMENT: {NUMCHUNKS: 2}
        JOBS: {SIM: {RUNNING: chunk, DEPENDENCIES: SIM-1, SCRIPT: "true", SEAL: {STATE: grid}}}
    """)
    reads = "read,pread64,sendfile,copy_file_range"
    tracing = f"s|^exec |exec strace -f -y -e trace={reads} -o {lab.folder}/trace.\\$SLURM_JOB_ID |"
    lab.wrap("sbatch", f"sed '{tracing}' | $real \"$@\"")
    lab.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # It cannot work under a tracer.
    lab.run()
    trace = (lab.folder / f"trace.{lab.jobs()['2_SIM']['attempts'][0]['slurm_id']}").read_text()
    assert sum(map(int, re.findall(r"work/grid>.* = (\d+)\n", trace))) == BIG
    assert not list(lab.run_dir.glob("kept/*/2_SIM"))


FORTRAN = """
program model
  open(1, file='forcing', access='stream')
  open(2, file='series', access='stream', position='append')
  write(2) repeat('x', 2000000)
end program
"""


def test_fortran_opens_all_for_writing_yet_its_inputs_are_not_copied(lab):
    lab.write("run/work/forcing", b"f" * BIG)
    script = f"{build(lab, 'model.f90', FORTRAN)}; touch r_%CHUNK%; ls -R ../tracking/%CHUNK%_SIM.* >../../held_%CHUNK%"
    define(lab, 4, SIM=CHAIN | {"SCRIPT": f"{script}; [ %FAIL_COUNT% != 0 ]", "SEAL": {"RESTARTS": "r_%CHUNK%"}})
    lab.run()
    assert (lab.work / "series").stat().st_size == 8_000_000 and kept_bytes(lab) == 0
    assert not any(str((lab.work / "forcing").stat().st_ino) in held.read_text() for held in lab.folder.glob("held_*"))


OVERWRITER = "program model\n open(1, file='big', access='stream')\n write(1) 'changed'\nend program\n"


def test_what_cannot_be_undone_is_made_again_by_its_maker(lab):
    script = f"grep -vq changed big; {build(lab, 'model.f90', OVERWRITER)}; touch out; mkdir ../../once && exit 1; :"
    define(
        lab,
        INI={"SCRIPT": f"head -c {BIG} /dev/zero >big", "SEAL": {"OUTPUTS": "big"}},
        A={"DEPENDENCIES": "INI", "RETRIALS": 1, "SCRIPT": script, "SEAL": {"OUTPUTS": "out"}},
    )
    lab.run()
    assert runs(lab, "INI") == 2 and runs(lab, "A") == 1


def test_without_a_maker_the_job_is_held_with_the_files_name(lab):
    big = lab.write("run/work/big", b"\0" * BIG)
    script = f"grep -vq changed big; {build(lab, 'model.f90', OVERWRITER)}; touch out; mkdir ../../once && exit 1; :"
    define(lab, A={"RETRIALS": 1, "SCRIPT": script, "SEAL": {"OUTPUTS": "out"}})
    assert f"has changed {big}, and there is no copy" in lab.run(status=1).stderr and lab.states() == {"A": "held"}
    big.write_bytes(b"\0" * BIG)
    lab.stint("retry", "run")
    lab.run()


def test_an_edit_after_a_failure_is_not_undone_unasked_but_a_touch_is_no_edit(lab):
    namelist = lab.write("run/work/namelist", "dt=900 step=0\n")
    define(lab, A={"SCRIPT": "sed -i s/step=0/step=1/ namelist; grep dt=450 namelist >out", "SEAL": {"OUTPUTS": "out"}})
    lab.run(status=1)
    os.utime(namelist, (2e9, 2e9))
    lab.stint("retry", "run")
    lab.run(status=1)
    assert lab.outcomes("A") == ["failed"] * 2
    namelist.write_text("dt=450 step=0\n")
    lab.stint("retry", "run")
    assert "stint accept" in lab.run(status=1).stderr
    lab.stint("accept", "run", namelist)
    lab.run()
    assert namelist.read_text() == "dt=450 step=1\n"


def test_a_rerun_needs_the_old_version_only_of_what_was_read(lab):
    script = "echo chunk %CHUNK% >model.txt; echo $(($(cat count) + 1)) >count; touch r_%CHUNK%"
    count = lab.write("run/work/count", "0\n")
    define(lab, 5, SIM=CHAIN | {"SCRIPT": script, "SEAL": {"RESTARTS": "r_%CHUNK%"}})
    lab.run()
    lab.stint("rerun", "run", "4_SIM", "--yes")
    lab.run()
    assert count.read_text() == "5\n"
    lab.stint("rerun", "run", "2_SIM", "--yes")
    assert f"has changed {count}, and there is no copy" in lab.run(status=1).stderr
    count.write_text("1\n")
    lab.stint("retry", "run")
    lab.run()
    assert count.read_text() == "5\n"


def test_a_static_program_is_rolled_back_by_globs_and_stint_says_so_once(lab):
    script = f"{static_appender(lab)} series; echo seen >>other; {FAIL_IN_2}"
    define(lab, SIM=CHAIN | {"SCRIPT": script, "SEAL": {"STATE": "series"}})
    said = lab.run().stderr
    assert [len((lab.work / name).read_text().split()) for name in ("series", "other")] == [3, 3]
    assert said.count("cannot see all") == 1 and "append writes cannot be seen" in log_of(lab, "3_SIM")


def test_auto_never_goes_on_over_what_a_static_rank_has_left(lab):
    lab.workflow(f"JOBS: {{A: {{RETRIALS: 1, SEAL: auto, SCRIPT: 'srun {static_appender(lab)} series; {FAIL_ONCE}'}}}}")
    assert f"may have changed {lab.work}/series" in lab.run(status=1).stderr and lab.states() == {"A": "held"}


@pytest.mark.parametrize(
    "launch", ["srun --mpi=none", "srun --mpi=none --export=NONE", "mpirun --allow-run-as-root -n 2"]
)
def test_ranks_on_every_node_are_seen(lab, launch):
    lab.write("run/work/rank.sh", 'echo line >>"$SLURMD_NODENAME.$SLURM_PROCID.txt"')
    script = f"srun --version; {launch} /bin/sh rank.sh; touch done; {FAIL_ONCE}"
    lab.workflow(f"JOBS: {{A: {{NODES: 2, TASKS: 1, RETRIALS: 1, SEAL: {{OUTPUTS: done}}, SCRIPT: '{script}'}}}}")
    lab.run()
    assert "".join(path.read_text() for path in lab.work.glob("*.txt")) == "line\n" * 2
    assert "cannot be seen" not in log_of(lab, "A")


def test_jobs_in_a_pack_and_on_another_machine_are_seen(lab, remote, far):
    job = CHAIN | {"SCRIPT": f"echo %CHUNK% >>series; {FAIL_IN_2}", "SEAL": "auto"}
    pack = {"W": {"TYPE": "vertical", "JOBS_IN_WRAPPER": "SIM", "MIN_WRAPPED": 1}}
    head = {
        "DEFAULT": {"EXPID": "t", "HPCARCH": "c"},
        "PLATFORMS": {"c": {"TYPE": "slurm", "WALLCLOCK": "00:10"} | remote.platform()},
    }
    lab.write(
        "workflow.yml", json.dumps(head | {"EXPERIMENT": {"NUMCHUNKS": 3}, "JOBS": {"SIM": job}, "WRAPPERS": pack})
    )
    lab.run()
    assert (remote.root() / "series").read_text().split() == ["1", "2", "3"]


BUSY = r"""
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
static void* write_many(void* number) {
  for (int i = 0; i < 500; ++i) {
    char name[32];
    sprintf(name, "f%ld_%d", (long)number, i);
    FILE* file = fopen(name, "a");
    fputs("x", file), fclose(file);
    if (i % 100 != 0) continue;
    const pid_t child = i % 200 == 0 ? fork() : vfork();
    if (child == 0) write(open("shared", O_WRONLY | O_APPEND), "x", 1), execlp("true", "true", NULL), _exit(1);
    waitpid(child, NULL, 0);
  }
  return NULL;
}
int main(void) {
  pthread_t threads[4];
  for (long i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, write_many, (void*)i);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  return printf("descriptor %d\n", dup(0)) < 0;
}
"""


@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"]], ids=["plain", "ASan"])
def test_threads_forks_and_sanitizers_work_as_without_it(lab, flags):
    lab.write("run/work/shared", "")
    program = build(lab, "busy.c", BUSY, "-w", "-pthread", *flags)
    script = f"ASAN_OPTIONS=detect_leaks=0 {program} >said 2>&1; {FAIL_ONCE}"
    define(lab, A={"RETRIALS": 1, "SCRIPT": script, "SEAL": "auto"})
    lab.run()
    assert (lab.work / "said").read_text() == "descriptor 3\n" and (lab.work / "shared").read_text() == "x" * 20
    assert [path.read_text() for path in lab.work.glob("f*")] == ["x"] * 2000


def test_it_joins_another_preloaded_library_and_leaves_a_container_alone(lab):
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        void* fopen_of(const char* path, const char* mode) __asm__("fopen");
        void* fopen_of(const char* path, const char* mode) {
          dprintf(2, "profiled %s\\n", path);
          return ((void* (*)(const char*, const char*))dlsym(RTLD_NEXT, "fopen"))(path, mode);
        }
    """
    profiler = build(lab, "profiler.c", source, "-D_GNU_SOURCE", "-shared", "-fPIC")
    script = f"echo x | LD_PRELOAD={profiler}:$LD_PRELOAD tee -a out; (exec -a apptainer env) >environment; {FAIL_ONCE}"
    define(lab, A={"RETRIALS": 1, "SCRIPT": script, "SEAL": "auto"})
    lab.run()
    assert (lab.work / "out").read_text() == "x\n" and "profiled out" in log_of(lab, "A")
    assert "libstint-track" not in (lab.work / "environment").read_text()


def test_a_job_goes_on_if_its_writes_cannot_be_recorded(lab):
    script = "log=../tracking/A.1/$(uname -n).log; "
    script += 'env -i sh -c "rm $log; mkdir $log"; echo x >out; env -i rmdir $log'
    define(lab, A={"SCRIPT": script, "SEAL": {"OUTPUTS": "out"}})
    lab.run()
    assert "met a full disk" in log_of(lab, "A") and len(lab.journals.seal("A")["snapshot"]["files"]) == 1


def test_it_can_be_turned_off(lab):
    define(lab, A={"SCRIPT": "env >environment", "RECOVERY": {"TRACK": False}})
    lab.run()
    assert "libstint-track" not in (lab.work / "environment").read_text()


def test_a_run_directory_with_a_blank_is_tracked_too(lab):
    define(lab, A={"RETRIALS": 1, "SCRIPT": f"echo x >>out; {FAIL_ONCE}", "SEAL": "auto"})
    lab.stint("run", "workflow.yml", "--run-dir", "my run")
    assert (lab.folder / "my run/work/out").read_text() == "x\n"


def test_a_run_directory_that_has_moved_since_a_failure_is_rolled_back_where_it_is(lab):
    lab.write("run/work/a", "staged\n")
    define(lab, A={"SCRIPT": f"sed -i s/$/+/ a; test -e {lab.folder}/mended", "SEAL": "auto"})
    lab.run(status=1)
    shutil.move(lab.run_dir, lab.write("mended", "").parent / "moved")
    lab.stint("retry", "moved")
    lab.stint("run", "moved")
    assert (lab.folder / "moved/work/a").read_text() == "staged+\n" and not lab.run_dir.exists()


def test_the_library_needs_only_glibc_2_17(lab):
    define(lab, A={"SCRIPT": "true"})
    lab.run()
    needs = subprocess.check_output(["objdump", "-p", *lab.run_dir.glob("bin/*.so")], text=True)
    assert max(tuple(map(int, version.split("."))) for version in re.findall(r"GLIBC_([\d.]+)", needs)) <= (2, 17)


AS_BETWEEN_DISKS = "strace -o /dev/null -e inject=rename,renameat,renameat2:error=EXDEV mv"


@pytest.mark.parametrize("move", ["mv", AS_BETWEEN_DISKS], ids=["on one disk", "between two"])
def test_a_file_that_was_moved_in_goes_back(lab, move):
    for name in ("a", "d/b"):
        lab.write(name, "staged\n")
    script = f"{move} ../../a ../../d .; echo more | tee -a a >>d/b; {FAIL_ONCE}"
    define(lab, A={"RETRIALS": 1, "SCRIPT": script, "SEAL": "auto"})
    lab.run()
    assert tree(lab.work) == {"a": b"staged\nmore\n", "d": None, "d/b": b"staged\nmore\n"}


@pytest.mark.parametrize("chunk", [1, 3])
def test_an_edit_before_a_rerun_is_not_undone_unasked(lab, chunk):
    namelist = lab.write("run/work/namelist", "step=0 dt=10\n")
    script = "sed -i s/step=./step=%CHUNK%/ namelist; cp namelist out_%CHUNK%"
    define(lab, SIM=CHAIN | {"SCRIPT": script, "SEAL": "auto"})
    lab.run()
    namelist.write_text("step=3 dt=20\n")
    lab.stint("rerun", "run", f"{chunk}_SIM", "--yes")
    assert f"{namelist} has been edited" in lab.run(status=1).stderr
    lab.stint("retry", "run")
    lab.run()
    assert (lab.work / "out_3").read_text() == "step=3 dt=20\n"
