"""`sandsmith build-image`."""

from sandsmith.cli.options import ConfigFile, Debug, Json, Quiet, SandboxName


def build_image(
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    quiet: Quiet = False,
    debug: Debug = False,
) -> None:
    """Build the image with the data libraries that Docker, E2B or Daytona sandboxes start from."""
    from sandsmith.cli.output import print_json, say
    from sandsmith.cli.session import session

    with session(config, sandbox=sandbox, json=json, quiet=quiet, debug=debug) as runtime:
        name, backend = runtime.loop.call(runtime.sandboxes.choose(runtime.sandboxes.settings()))
        image = runtime.loop.call(backend.build_image())
    if json:
        print_json({"sandbox": name, "image": image})
    else:
        say(f"Built {image}. {name} sandboxes use it, unless sandbox.options.image names another.")
