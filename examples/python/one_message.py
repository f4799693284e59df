"""Sends one message to an agent that works on a copy of the current folder.

Usage: python3 one_message.py MESSAGE
"""

import asyncio
import sys

from paddock import Paddock


async def main(message: str) -> None:
    async with Paddock() as paddock:
        stream = paddock.send_message(message)
        async for event in stream:
            print(event.text, end="", flush=True)
        reply = await stream.response()

    print(f"\n\nThat cost ${reply.cost_usd:.4f}.")
    for file in reply.draft.files:
        print(file.status, file.path)
    if reply.draft.files:
        print(f"To take these: paddock apply {reply.workspace_name}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
