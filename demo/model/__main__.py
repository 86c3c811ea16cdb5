import argparse
from dataclasses import fields

import uvicorn

from demo.model import FakeModelOptions, FakeModelServer

parser = argparse.ArgumentParser(prog="python -m demo.model", description="Serve a fake model on loopback.")
parser.add_argument("--port", type=int, required=True)
for option in fields(FakeModelOptions):
    parser.add_argument(f"--{option.name.replace('_', '-')}", type=option.type, default=option.default)
arguments = vars(parser.parse_args())
port = arguments.pop("port")
server = FakeModelServer(FakeModelOptions(**arguments))
uvicorn.run(server, port=port, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=1)
