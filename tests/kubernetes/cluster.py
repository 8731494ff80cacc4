"""An administrator's view of the test cluster."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

NODE_IP = "10.87.0.1"


class Cluster:
    """`label` marks the pods of one test. What the test adds or changes is undone by `close`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.label = os.urandom(6).hex()
        self._undo = contextlib.ExitStack()

    def close(self):
        self._undo.close()

    def kubectl(self, *arguments, document=None):
        command = [self.folder / "kubectl", "--namespace", "sandsmith", *arguments]
        text = json.dumps(document) if document else ""
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output", "json"))

    def add(self, version, kind, name, **fields):
        document = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
        self.kubectl("create", "--filename", "-", document=document)
        self._undo.callback(self.kubectl, "delete", kind, name)

    def pods(self):
        return self.get("pods", "--selector", f"test={self.label}")["items"]

    def names(self):
        return [pod["metadata"]["name"] for pod in self.pods()]

    def on_node(self, *command, **options):
        subprocess.run([self.folder / "enter", *command], check=True, **options)

    def listener(self, host=NODE_IP, kind=socket.SOCK_STREAM):
        """Return a socket of the test's own on the node's network."""
        near, far = socket.socketpair()
        code = (
            f"import socket; made = socket.socket(type={kind.value}); "
            "socket.send_fds(socket.socket(fileno=0), [b'.'], [made.fileno()])"
        )
        with near, far:
            self.on_node(sys.executable, "-c", code, stdin=far)
            made = self._undo.enter_context(socket.socket(fileno=socket.recv_fds(near, 1, 1)[1][0]))
        made.bind((host, 0))
        if kind == socket.SOCK_STREAM:
            made.listen()
        return made

    @contextlib.contextmanager
    def firewall(self, *rule):
        """Keep an iptables rule on the node's network."""
        self.on_node("iptables", "--append", *rule)
        try:
            yield
        finally:
            self.on_node("iptables", "--delete", *rule)

    def api_outage(self):
        port = re.search(r"127.0.0.1:(\d+)", (self.folder / "admin.conf").read_text())[1]
        return self.firewall(
            *f"INPUT -p tcp --dport {port} -j REJECT --reject-with tcp-reset".split()
        )

    def enforce_policies(self):
        """Stand in for a network plugin: apply the egress policies to the test's present pods."""
        policies = [policy["spec"] for policy in self.get("networkpolicies")["items"]]
        for pod in self.pods():
            labels = pod["metadata"]["labels"].items()
            selecting = [
                policy
                for policy in policies
                if "Egress" in policy["policyTypes"]
                and policy["podSelector"].get("matchLabels", {}).items() <= labels
            ]
            if selecting and not any({} in policy.get("egress", ()) for policy in selecting):
                for chain in ("INPUT", "FORWARD"):
                    rule = (chain, "--source", pod["status"]["podIP"], "--jump", "REJECT")
                    self._undo.enter_context(self.firewall(*rule))
