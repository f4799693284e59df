#!/bin/sh
# The standard image, from a bare Debian 12, as root. Each paragraph below is one step, with `sh -e`.
# It uses nothing of Paddock's, so a provider that builds images its own way can run it too.

# Debian's security updates, where the mirror has them.
mirror=$(awk '$1 == "deb" { sub("/$", "", $2); print $2; exit }' /etc/apt/sources.list 2>/dev/null || true)
updates=/etc/apt/sources.list.d/security.list
[ -z "$mirror" ] || echo "deb $mirror-security bookworm-security main" >$updates
apt-get update || { rm -f $updates && apt-get update; }
apt-get upgrade -y

# Git, build tools and Python.
apt-get install -y --no-install-recommends build-essential ca-certificates curl git less \
    openssh-client pkgconf procps python-is-python3 python3-dev python3-pip python3-venv \
    ripgrep unzip xz-utils
apt-get clean

# micromamba, unless the machine that builds has lent its own.
if ! command -v micromamba; then
    platform=$(uname -m | sed s/x86_64/64/)
    curl -fsSL -o /usr/local/bin/micromamba \
        "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-$platform"
    chmod +x /usr/local/bin/micromamba
fi

# Node.js 22 and uv, which Debian 12 lacks.
micromamba create -y --always-copy -r /tmp/mamba -p /opt/tools -c conda-forge nodejs=22 uv
for program in node npm npx uv uvx; do ln -s /opt/tools/bin/$program /usr/local/bin; done
rm -rf /usr/local/bin/micromamba ~/.cache ~/.conda ~/.mamba

# pnpm and Yarn.
npm install --global --prefix /usr/local pnpm@10 yarn@1
rm -rf ~/.npm
