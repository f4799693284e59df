# Lets Paddock make user namespaces where AppArmor restricts them, as on Ubuntu 24.04. It confines
# nothing by itself. `paddock doctor --apparmor` prints this with the right path.
abi <abi/4.0>,
include <tunables/global>

profile paddock "@PROGRAMS@/paddock-guest" flags=(unconfined) {
  userns,

  include if exists <local/paddock>
}
