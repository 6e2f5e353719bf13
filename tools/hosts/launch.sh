#!/bin/sh
# launch.sh HOST COMMAND: does for mpiexec what ssh would do.
host=$1
shift
exec ip netns exec "$NAMESPACE_PREFIX$host" unshare --uts sh -c "hostname $host; $*"
