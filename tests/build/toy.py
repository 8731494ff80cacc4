"""A project kind whose toolchain is the shell, and replies for it.

A line `BUG name` in a source file fails the build, `FLAW` fails the test, and `TYPO` is mended
mechanically. Installing a package makes a file in `vendor`.
"""

from sandsmith.core import ProjectCommand, ProjectKind
from sandsmith.workflows.build.blocks import format_blocks


def shell(title, script, **env):
    return [ProjectCommand(title, ["sh", "-c", script], env)]


class Toy(ProjectKind):
    guidance = "Plain text."
    dependency_files = ("needs.txt", "needs.lock")
    installed_folders = ("vendor",)
    protected = ("needs.lock",)

    scaffolding = "echo base > needs.txt"
    installing = """
        mkdir -p vendor; cp needs.txt needs.lock
        for name in $(cat needs.txt); do echo $name > vendor/$name; done
        ! grep -x 'unknown\\|unreachable' needs.txt
    """
    building = "test -f vendor/base && ! grep -rn 'BUG\\|TYPO' src"
    testing = "! grep -rn FLAW src"

    def __init__(self, options=None, **scripts):
        super().__init__(options)
        vars(self).update(scripts)

    def scaffold(self, name, access):
        return shell("scaffold", self.scaffolding)

    def packages(self, files):
        return dict.fromkeys(files.get("needs.txt", "").split(), "1")

    def add_packages(self, files, names):
        files["needs.txt"] += "".join(f"{name}\n" for name in names)

    def install(self, files, access):
        given = {"REGISTRY": access.registry, "CA": access.ca_file}
        return shell("install", self.installing, **{k: v for k, v in given.items() if v})

    def blames_project(self, log):
        return "unreachable" not in log

    def build(self, files):
        return shell("build", self.building)

    def test(self, files, routes):
        return shell("test", self.testing)

    def errors(self, log):
        return log.splitlines()[1:]

    def mend(self, files, log):
        files.update({path: text.replace("TYPO", "word") for path, text in files.items()})
        return ["spelling"]


def planned(*paths, libraries=(), remove=()):
    """The foreman's first three replies."""
    contract = {"name": "Toy", "summary": "", "layout": [], "entities": [], "routes": []}
    files = [{"path": path, "purpose": f"The purpose of {path}"} for path in paths or ["src/a"]]
    return [{**contract, "libraries": list(libraries)}, {"files": files}, {"remove": list(remove)}]


def blocks(**files):
    return format_blocks({f"src/{name}": text for name, text in files.items()})


def verdict(action, *names, why="A cause."):
    return {"diagnosis": why, "action": action, "files": [f"src/{name}" for name in names]}


def fixed(**files):
    return [verdict("fix", *files), blocks(**files)]
