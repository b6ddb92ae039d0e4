"""A campaign whose scripts keep a ledger, take faults from files, and give bytes that are known beforehand."""

import hashlib
import json

from lab import wait_for

SCRIPT = r"""
job=%JOBNAME%; job=${job#t_}
hook() { for file in "%LAB%/hooks/$job.$1".{%FAIL_COUNT%,any}; do if [ -e "$file" ]; then . "$file"; fi; done; }
hang() { echo "$STINT_SLURM_ID" >"%LAB%/at/$job"; sleep 600; }
wait_for_gate() { echo "$STINT_SLURM_ID" >"%LAB%/at/$job"; until [ -e "%LAB%/gate" ]; do sleep 0.1; done; }
exec 9>"%LAB%/locks/$job"
flock -n 9 || echo "twice $job" >>"%LAB%/ledger"
last=$(ls -v "%ROOTDIR%"/jobs/*/"$job"/*.entry | xargs grep -hoE 'entry":"(sealed|rein|revoked|reset|susp)' || :)
if [[ $last == *sealed || $last == *rein ]]; then echo "sealed $job" >>"%LAB%/ledger"; fi
echo "start $job" >>"%LAB%/ledger"

previous=$((%CHUNK% - 1))
restart=%CURRENT_RESTART%
output=%TASKTYPE%_%CHUNK%.out
case %TASKTYPE% in
  INI) inputs= ;;
  POST) inputs=$(cat SIM_%CHUNK%.out) ;;
  *) inputs=$(cat %CURRENT_READS%) ;;
esac
hook step
echo half | tee $restart >$output
hook write
printf '%s' "$inputs $job" | sha256sum | cut -c1-64 | tee $restart >$output
hook end
"""


def digest(inputs, job):
    return hashlib.sha256(f"{inputs} {job}".encode()).hexdigest()


class Chain:
    def __init__(self, lab):
        self.lab = lab
        for name in ("hooks", "at", "locks"):
            (lab.folder / name).mkdir()
        lab.write("job.sh", SCRIPT)

    def define(self, shape="chain", members="a", chunks=3, config=None, sim=None, platform=None):
        self.shape, self.members, self.chunks = shape, members.split(), chunks
        own, before = ("state.rst",) * 2 if shape == "in_place" else ("SIM_%CHUNK%.rst", "SIM_$previous.rst")

        def section(parents, restart, reads, running="chunk"):
            seal = {"RESTARTS": restart, "OUTPUTS": "%TASKTYPE%_%CHUNK%.out"}
            keys = {"FILE": "job.sh", "RUNNING": running, "DEPENDENCIES": parents, "SEAL": seal}
            return keys | {"RESTART": restart, "READS": reads}

        jobs = {"INI": section("", own.replace("%CHUNK%", "0"), "", "member")}
        if shape == "diamond":
            jobs |= {name: section("INI SIM-1", "%TASKTYPE%_%CHUNK%.rst", before) for name in ("ATM", "OCE")}
            jobs["SIM"] = section("ATM OCE", own, "ATM_%CHUNK%.rst OCE_%CHUNK%.rst")
        else:
            jobs["SIM"] = section("INI SIM-1", own, before)
        jobs["SIM"] |= sim or {}
        jobs["POST"] = section("SIM", "", "")
        workflow = {
            "DEFAULT": {"EXPID": "t", "HPCARCH": "c"},
            "CONFIG": {"SAFETYSLEEPTIME": 2, "HEARTBEAT": 2} | (config or {}),
            "PLATFORMS": {"c": {"TYPE": "slurm", "WALLCLOCK": "00:10", "WORKDIR": "%MEMBER%"} | (platform or {})},
            "EXPERIMENT": {"MEMBERS": members, "NUMCHUNKS": chunks},
            "LAB": str(self.lab.folder),
            "JOBS": jobs,
        }
        self.lab.write("workflow.yml", json.dumps(workflow, indent=1))

    def hook(self, job, point, code, attempt=0):
        return self.lab.write(f"hooks/{job}.{point}.{attempt}", code + "\n")

    def reached(self, job):
        """Waits until the job hangs or stands at the gate, and gives its Slurm id."""
        mark = self.lab.folder / "at" / job
        text = wait_for(lambda: mark.exists() and mark.read_text())
        mark.unlink()
        return text.strip()

    def open_gate(self):
        self.lab.write("gate", "")

    def time_out(self, slurm_id):
        self.lab.command("scontrol", "update", f"job={slurm_id}", "TimeLimit=0")

    def starts(self, job):
        return (self.lab.folder / "ledger").read_text().splitlines().count(f"start {job}")

    def undisturbed(self, member):
        state = digest("", f"{member}_INI")
        outputs = {}
        for chunk in range(1, self.chunks + 1):
            if self.shape == "diamond":
                state = "\n".join(digest(state, f"{member}_{chunk}_{name}") for name in ("ATM", "OCE"))
            state = outputs[f"SIM_{chunk}.out"] = digest(state, f"{member}_{chunk}_SIM")
            outputs[f"POST_{chunk}.out"] = digest(state, f"{member}_{chunk}_POST")
        return outputs

    def check(self, again=None, work=None):
        """The bytes are an undisturbed run's, and each job started once, or as often as `again` says."""
        for member in self.members:
            # On NFS, the listing also makes this client forget that a file was missing.
            names = {path.name for path in ((work or self.lab.work) / member).iterdir()}
            assert names >= set(self.undisturbed(member)), names
            for name, expected in self.undisturbed(member).items():
                assert ((work or self.lab.work) / member / name).read_text().strip() == expected, name
        ledger = (self.lab.folder / "ledger").read_text()
        assert "twice" not in ledger and "sealed" not in ledger, ledger
        states = self.lab.states()
        assert set(states.values()) == {"completed"}
        assert {job: self.starts(job) for job in states if self.starts(job) != 1} == (again or {}), ledger
