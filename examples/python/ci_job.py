"""If a project's check fails, has an agent fix it, and pushes the fix once it is proved.

Usage: python3 ci_job.py REMOTE BRANCH CHECK
"""

import os
import sys

from paddock import BlockingPaddock, BlockingSession, GitRepoConfig, PaddockError, WorkspaceConfig


def fix(session: BlockingSession, command: str) -> bool:
    check = session.verify()
    if check.result == "failed":
        message = f"Fix the failing test. `{command}` says:\n{check.steps[-1].output}"
        reply = session.send_message(message, stream=False)
        print(f"{reply.text}\nThat cost ${reply.cost_usd:.4f}.")
        # Whatever the agent says, only a run in a clean sandbox counts.
        check = reply.check if reply.check is not None else session.verify()
    # The fix may also be an earlier run's, which was kept because its push failed.
    if check.passed and session.diff():
        push = session.push("Fix the failing test")
        print(f"Pushed {push.commit} to {push.branch}.")
    print(f"Check: {check.result}. {check.obstacle or ''}")
    return check.passed


def main(remote: str, branch: str, command: str) -> bool:
    repo = GitRepoConfig(remote, auth_token=os.getenv("PADDOCK_GIT_TOKEN"))
    with BlockingPaddock(
        workspace_config=WorkspaceConfig(git_repo_config=repo),
        checks=[command],
        budget=5,
        timeout=1800,
    ) as paddock:
        session = paddock.create_session(branch=branch)
        passed = fix(session, command)
        session.kill(discard=True)  # A fix that is wrong would otherwise stay.
        return passed


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        sys.exit(0 if main(*sys.argv[1:]) else 1)
    except PaddockError as error:
        sys.exit(f"{error.code}: {error}")
