"""The host's side of a sandbox's network: allowed hosts, secrets and forwarded ports."""
