"""Carry out the Dockerfile's steps, and try the result, on a machine with no Docker engine.

As root: `python3.12 docker/replay.py CARDS=90`. The steps run unchanged in a private mount
namespace, on a throwaway overlay of this machine's root. The Python that runs this script stands
in for the base image's, at /usr/local.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

CONTEXT = Path(__file__).resolve().parents[1]
TRIALS = "gpuboost doctor", "gpuboost demo"


def instructions():
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (CONTEXT / "Dockerfile").read_text())
    return [line.split(maxsplit=1) for line in text.splitlines() if line.strip()]


def mount_base(scratch, image):
    """Returns the root of the copy."""
    if not image.startswith("python:{}.{}".format(*sys.version_info)):
        sys.exit(f"The base image is {image}, so run this with that version of Python.")
    root, upper, work = (Path(scratch, name) for name in ("root", "upper", "work"))
    for folder in root, upper, work:
        folder.mkdir()
    layers = f"lowerdir=/,upperdir={upper},workdir={work}"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", root], check=True)
    for name in "dev", "proc", "sys":
        subprocess.run(["mount", "--rbind", f"/{name}", root / name], check=True)
    for name in "usr/local", "src", "work":  # so that nothing of this machine's shows through
        (root / name).mkdir(exist_ok=True)
        subprocess.run(["mount", "--bind", tempfile.mkdtemp(dir=scratch), root / name], check=True)
        (root / name).chmod(0o755)
    return root


def replay(scratch, arguments):
    environment = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    environment |= {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
    root, folder, user = None, "/", 0

    def run(command):
        shell = ["sh", "-c", f"cd {shlex.quote(folder)} && {command}"]
        chroot = [shutil.which("chroot"), f"--userspec={user}:{user}", root]
        subprocess.run([*chroot, *shell], env=environment, check=True)

    for verb, rest in instructions():
        print(f"== {verb} {rest}", flush=True)
        words = [Template(word).safe_substitute(environment) for word in shlex.split(rest)]
        if verb == "FROM":
            root = mount_base(scratch, rest)
            subprocess.run(["cp", "-a", f"{sys.base_prefix}/.", root / "usr/local"], check=True)
            environment["LD_LIBRARY_PATH"] = "/usr/local/lib"
            run("rm -rf /usr/local/lib/python*/site-packages/*")
            run("sed -i /:x:1000:/d /etc/passwd /etc/group")  # the base image has no such user
            run("python3 -m ensurepip --default-pip")
        elif verb in ("ARG", "ENV"):
            environment |= dict(word.split("=", 1) for word in words) | arguments
        elif verb == "WORKDIR":
            folder = rest
        elif verb == "COPY":
            sources = [CONTEXT / word for word in words[:-1]]
            subprocess.run(["cp", "-a", *sources, f"{root}{folder}/{words[-1]}"], check=True)
        elif verb == "USER":
            user, environment["HOME"] = int(rest), "/nonexistent"
        elif verb == "RUN":
            run(rest)
        elif verb not in ("ENTRYPOINT", "CMD"):
            sys.exit(f"{verb} cannot be replayed.")
    for command in TRIALS:
        print(f"== {command}", flush=True)
        run(command)


if __name__ == "__main__":
    if "REPLAY_SCRATCH" in os.environ:
        replay(os.environ["REPLAY_SCRATCH"], dict(each.split("=", 1) for each in sys.argv[1:]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            command = ["unshare", "--mount", "--propagation=private", sys.executable, *sys.argv]
            status = subprocess.run(
                command, env=os.environ | {"REPLAY_SCRATCH": scratch}
            ).returncode
        sys.exit(status)
