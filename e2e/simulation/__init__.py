"""The real scheduler in virtual time, with stand-ins for MongoDB, the cluster and the receivers."""
