"""The `nextjs` kind's commands."""

import base64
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files as resources
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from sandsmith.core.project import ProjectCommand, ProjectKind, RegistryAccess
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Sandbox
from sandsmith.plugins.projects.nextjs import fixes, logs, packages, sources

CREATE_NEXT_APP = "16.4.3"
PNPM = "10.34.10"

_OLDEST_NODE = (20, 9)
_TOOLS = ".tools"
_PNPM = ("node", f"{_TOOLS}/node_modules/pnpm/bin/pnpm.cjs")
_QUIET = {
    "CI": "1",
    "NO_COLOR": "1",
    "NEXT_TELEMETRY_DISABLED": "1",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "npm_config_ignore_scripts": "true",
}
# `next build` asks for its memory use, which Node.js reads from /proc. Landlock denies that.
_WITHOUT_PROC = """
try { process.memoryUsage() } catch {
  const nothing = { rss: 0, heapTotal: 0, heapUsed: 0, external: 0, arrayBuffers: 0 };
  process.memoryUsage = Object.assign(() => nothing, { rss: () => 0 });
}
"""
_OFFLINE = {**_QUIET, "NODE_OPTIONS": f"--import=data:text/javascript,{quote(_WITHOUT_PROC)}"}
# With the options and the cache of `next build`'s own type check, that one has little left to do.
_AS_NEXT_CHECKS = (
    "--declarationMap false --emitDeclarationOnly false --tsBuildInfoFile .next/cache/.tsbuildinfo"
)
# `pnpm add` keeps the style of the version that it replaces.
_TO_RANGES = """
const text = fs.readFileSync("package.json", "utf8");
fs.writeFileSync("package.json", text.replaceAll(': "latest"', ': "^0.0.0"'));
"""
_PACKAGE_FAULTS = re.compile(
    r"ERR_PNPM_(FETCH_404|NO_MATCHING_VERSION|NO_VERSIONS|UNSUPPORTED_|SPEC_NOT|EXOTIC|GIT_)"
    r"|ELIFECYCLE"
)


class NextJs(ProjectKind):
    guidance = f"""
Next.js {CREATE_NEXT_APP.partition(".")[0]} with the App Router, React 19 and strict TypeScript, \
checked by ESLint and tsc. Pages are app/**/page.tsx, and there is no src folder. Import your own \
files as "@/lib/name". Style with plain CSS in app/globals.css, imported by app/layout.tsx. There \
is no Tailwind. The build and the server have no network, so use no web font, remote data or \
database server. Include sample data, and link to each page. `params` and `searchParams` are \
promises: await them. A file that uses hooks or event handlers starts with "use client", and \
cannot import node:fs. Link with next/link. Do not use `any`. Leave package.json alone, unless to \
add a package.
"""
    dependency_files = (packages.FILE, "pnpm-lock.yaml")
    installed_folders = ("node_modules", _TOOLS)
    protected = (
        "*eslint.config.*",
        "tsconfig.json",
        "next-env.d.ts",
        "pnpm-*.yaml",
        "package-lock.json",
        "yarn.lock",
    )

    async def check(self, box: Sandbox) -> Health:
        node = await box.exec(["node", "--version"])
        if not (version := re.match(r"v(\d+)\.(\d+)\.\d+", node.stdout)):
            return Health(ok=False, detail="The sandbox has no Node.js.", fix=_how_to_get_node())
        if (int(version[1]), int(version[2])) < _OLDEST_NODE:
            old = f"The sandbox's Node.js, {version[0]}, is too old."
            return Health(ok=False, detail=old, fix=_how_to_get_node())
        if (await box.exec(["npm", "--version"], env=_QUIET)).status != "ok":
            return Health(ok=False, detail="The sandbox has no npm.", fix=_how_to_get_node())
        return Health(ok=True, detail=f"Node.js {version[0]}")

    async def registries(self, box: Sandbox) -> Sequence[str]:
        return (await box.exec(["npm", "config", "get", "registry"], env=_QUIET)).stdout.split()

    def scaffold(self, name: str, access: RegistryAccess) -> Sequence[ProjectCommand]:
        program = f"create-next-app@{CREATE_NEXT_APP}"
        choices = "--ts --app --eslint --empty --no-tailwind --no-src-dir --no-react-compiler"
        choices += " --no-cache-components --no-agents-md --no-agent-feedback --import-alias @/*"
        choices += " --use-npm --skip-install --disable-git"
        argv = ["npm", "exec", "--yes", "--", program, ".", *choices.split()]
        setup, env = _way_in(access)
        return [*setup, ProjectCommand(program, argv, env)]

    def furnish(self, files: dict[str, str], name: str) -> None:
        sources.furnish(files, name, PNPM)

    def packages(self, files: Mapping[str, str]) -> Mapping[str, str]:
        return packages.declared(files)

    def add_packages(self, files: dict[str, str], names: Collection[str]) -> None:
        packages.add(files, (re.sub(r"(?<=.)@.*", "", name.strip()) for name in names))

    def sanitise(self, files: dict[str, str], skeleton: Mapping[str, str]) -> list[str]:
        return sources.sanitise(files, skeleton)

    def install(self, files: Mapping[str, str], access: RegistryAccess) -> Sequence[ProjectCommand]:
        setup, env = _way_in(access)
        get_pnpm = ["npm", "install", "--prefix", _TOOLS, "--no-package-lock", f"pnpm@{PNPM}"]
        flags = ["--ignore-pnpmfile", "--reporter=append-only", "--config.modules-cache-max-age=0"]
        if access.allow_scripts:
            flags += ["--ignore-scripts=false", "--config.dangerously-allow-all-builds=true"]
        else:
            flags += ["--ignore-scripts"]
        # `add` also installs the rest, and writes down the versions that it chose.
        new = [name for name, wanted in self.packages(files).items() if wanted == packages.UNPINNED]
        verb = ["add", *(f"{name}@latest" for name in new)] if new else ["install"]
        flags += ["--config.frozen-lockfile=false"]
        return [
            *setup,
            ProjectCommand(f"npm install pnpm@{PNPM}", get_pnpm, env),
            *([ProjectCommand("choose versions", ["node", "-e", _TO_RANGES])] if new else []),
            ProjectCommand(" ".join(["pnpm", *verb]), [*_PNPM, *verb, *flags], env),
        ]

    def blames_project(self, log: str) -> bool:
        return bool(_PACKAGE_FAULTS.search(log))

    def build(self, files: Mapping[str, str]) -> Sequence[ProjectCommand]:
        # On its own, `next build` lints nothing, and a model's config can turn its type check off.
        steps = ("eslint --quiet", "next typegen", "tsc --noEmit --pretty false", "next build")
        argvs = {step: [*_PNPM, "exec", *step.split()] for step in steps}
        argvs[steps[2]] += _AS_NEXT_CHECKS.split()
        return [ProjectCommand(f"pnpm {step}", argv, _OFFLINE) for step, argv in argvs.items()]

    def test(self, files: Mapping[str, str], routes: Sequence[str]) -> Sequence[ProjectCommand]:
        program = (resources(__package__) / "pages.cjs").read_text(encoding="utf-8")
        argv = ["node", "-e", program, "--", *(routes or ["/"])]
        return [ProjectCommand("next start, and request each page", argv, _OFFLINE)]

    def errors(self, log: str) -> Sequence[str]:
        return logs.errors(log)

    def mend(self, files: dict[str, str], log: str) -> list[str]:
        return fixes.mend(files, log)


def _way_in(access: RegistryAccess) -> tuple[list[ProjectCommand], dict[str, str]]:
    """Return the commands and the variables that give npm and pnpm the user's settings."""
    commands, env = [], dict(_QUIET)
    if access.registry:
        parts = urlsplit(access.registry)
        place = f"//{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"
        env["npm_config_registry"] = f"{parts.scheme}:{place}"
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        if user or password:
            # pnpm misreads a variable whose name has a port, so a file refers to a plain one.
            basic = base64.b64encode(f"{user}:{password}".encode()).decode()
            key, secret = (
                ("_auth", basic) if user and password else ("_authToken", user or password)
            )
            env |= {"npm_config_userconfig": "../registry.npmrc", "REGISTRY_AUTH": secret}
            line = f"{place}:{key}=${{REGISTRY_AUTH}}"
            write = "fs.writeFileSync(process.env.npm_config_userconfig, process.argv[1])"
            commands.append(ProjectCommand("set up the registry", ["node", "-e", write, line], env))
    if access.proxy:
        env |= {"npm_config_proxy": access.proxy, "npm_config_https_proxy": access.proxy}
    if access.no_proxy:
        env["npm_config_noproxy"] = env["NO_PROXY"] = access.no_proxy
    if access.ca_file:
        env["NODE_EXTRA_CA_CERTS"] = access.ca_file
    return commands, env


def _how_to_get_node() -> str:
    oldest = ".".join(map(str, _OLDEST_NODE))
    fix = f"Install Node.js {oldest} or later, with npm, on this machine or in the sandbox's image."
    if (found := shutil.which("node")) and (home := Path(found).resolve().parents[1]).name != "usr":
        fix += (
            f" To use yours with the subprocess sandbox, add {home} to "
            f"sandbox.options.read_only_paths, and set sandbox.env.PATH to {home}/bin:/usr/bin:/bin"
        )
    return fix
