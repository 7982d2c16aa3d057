"""A Jupyter kernel without runcage, driven by jupyter_client as a notebook drives it."""

import os

from .process import TIMEOUT


class Notebook:
    def __init__(self, folder, name="python3"):
        from jupyter_client.manager import start_new_kernel
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
        self.manager, self.client = start_new_kernel(TIMEOUT, name, cwd=folder, env=variables)

    def run(self, code):
        """In the form of a verdict."""
        seen = {"stdout": "", "stderr": "", "result": None, "error": None, "outputs": []}
        results, named = [], {}

        def hear(message):
            kind, content = message["msg_type"], message["content"]
            name = content.get("transient", {}).get("display_id")
            if kind == "stream":
                seen[content["name"]] += content["text"]
            elif kind == "display_data":
                named[name] = len(seen["outputs"])
                seen["outputs"].append(content["data"])
            elif kind == "update_display_data":
                seen["outputs"][named[name]] = content["data"]
            elif kind == "clear_output":
                seen["outputs"].clear()
            elif kind == "execute_result":
                results.append(content["data"])
                seen["result"] = content["data"].get("text/plain")
            elif kind == "error":
                seen["error"] = {"type": content["ename"], "message": content["evalue"]}

        self.client.execute_interactive(code, allow_stdin=False, stop_on_error=False,
                                        timeout=5 * TIMEOUT, output_hook=hear)
        seen["outputs"] += results
        return seen

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
