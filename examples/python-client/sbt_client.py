"""Runs one command on a running sbt server, with message types generated from schema/sbt/messages.json."""

import argparse
import socket
import sys
import uuid
from http.client import parse_headers
from pathlib import Path

from pydantic import BaseModel, ValidationError

import sbt_types as sbt

HANDSHAKE_SECONDS = 30

# sbt asks an attached client about its terminal, and every client waits until it has the answer.
TERMINAL_ANSWERS: dict[str, BaseModel] = {
    "sbt/terminalPropertiesQuery": sbt.TerminalProperties(
        width=0, height=0, isAnsiSupported=False, isColorEnabled=False, isSupershellEnabled=False, isEchoEnabled=False
    ),
    "sbt/terminalCapabilities": sbt.TerminalCapabilities(boolean=False, numeric=-1, string="null"),
    "sbt/getTerminalAttributes": sbt.TerminalAttributes(iflag="", oflag="", cflag="", lflag="", cchars=""),
    "sbt/terminalGetSize": sbt.TerminalSize(width=0, height=0),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder where sbt is running")
    parser.add_argument("command", help="as typed in the sbt shell")
    arguments = parser.parse_args()
    if not arguments.command.strip(" ;"):
        parser.error("the command is empty")
    try:
        port = sbt.PortFile.model_validate_json((arguments.build / "project/target/active.json").read_bytes())
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(port.uri.removeprefix("local://"))
            return 0 if Client(connection).run(arguments.command) else 1
    except (OSError, ValidationError) as error:
        print(f"Cannot talk to sbt in {arguments.build}: {error}", file=sys.stderr)
        return 2


class Client:
    """A connection that receives the console output of its own commands."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._recent_output = b""
        self._was_asked_for_input = False
        connection.settimeout(HANDSHAKE_SECONDS)
        options = sbt.InitializationOptions(skipAnalysis=True)
        self._request("initialize", sbt.InitializeParams(initializationOptions=options))
        self._request("sbt/attach", sbt.AttachParams(interactive=False))
        connection.settimeout(None)

    def run(self, command: str) -> bool:
        """Prints the command's output and returns whether it succeeded."""
        # Without the leading `;`, a failing task's reply overtakes its last lines.
        reply = self._request("sbt/exec", sbt.ExecParams(commandLine="; " + command.lstrip(" ;")))
        if reply.error or self._was_asked_for_input:
            return False
        return sbt.ExecStatus.model_validate(reply.result).status == "Done"

    def _request(self, method: str, params: BaseModel) -> sbt.Message:
        request_id = self._start(method, params)
        while (message := self._receive()).method or message.id != request_id:
            self._handle(message)
        return message

    def _handle(self, message: sbt.Message) -> None:
        match message.method:
            case "sbt/systemOut" | "sbt/systemErr":
                chunk = bytes(signed.root % 256 for signed in sbt.ConsoleBytes.model_validate(message.params).root)
                self._recent_output = (self._recent_output + chunk)[-200:]
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
            case "sbt/readSystemIn":
                self._decline_input()
            case str(method) if message.id is not None:
                self._send(sbt.Message(jsonrpc="2.0", id=message.id, result=TERMINAL_ANSWERS.get(method, {})))

    def _decline_input(self) -> None:
        self._was_asked_for_input = True
        if b"Project loading failed" in self._recent_output:
            # This prompt cannot be cancelled, and leaving it open blocks sbt for good. `i` keeps the old build.
            self._send(sbt.Message(jsonrpc="2.0", method="sbt/systemIn", params=sbt.InputByte(ord("i"))))
        else:
            self._start("sbt/cancelRequest", sbt.CancelParams(id="__CancelAll"))

    def _start(self, method: str, params: BaseModel) -> str:
        request_id = str(uuid.uuid4())
        self._send(sbt.Message(jsonrpc="2.0", id=request_id, method=method, params=params))
        return request_id

    def _send(self, message: sbt.Message) -> None:
        body = message.model_dump_json(exclude_none=True).encode()
        self._connection.sendall(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _receive(self) -> sbt.Message:
        length = parse_headers(self._incoming)["Content-Length"]
        if length is None:
            raise ConnectionError("sbt closed the connection")
        return sbt.Message.model_validate_json(self._incoming.read(int(length)))


if __name__ == "__main__":
    sys.exit(main())
