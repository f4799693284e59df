"""Two agents work at once, each in a sandbox of its own, and each pushes its own branch.

Usage: python3 two_branches.py REMOTE BRANCH MESSAGE BRANCH MESSAGE
"""

import asyncio
import os
import sys

from paddock import GitRepoConfig, Paddock, WorkspaceConfig


async def work(paddock: Paddock, branch: str, message: str) -> None:
    async with await paddock.create_session(branch=branch) as session:
        reply = await session.send_message(message, stream=False)
        push = await session.push()
    print(f"{branch}: {reply.text}\n{branch}: pushed {push.commit or 'nothing'}")


async def main(remote: str, messages: dict[str, str]) -> None:
    repo = GitRepoConfig(remote, auth_token=os.getenv("PADDOCK_GIT_TOKEN"))
    async with Paddock(workspace_config=WorkspaceConfig(git_repo_config=repo)) as paddock:
        await asyncio.gather(*(work(paddock, *each) for each in messages.items()))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], {sys.argv[2]: sys.argv[3], sys.argv[4]: sys.argv[5]}))
