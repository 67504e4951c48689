"""Tests on a one-node cluster with a real kubelet, pods, Services and DNS."""
