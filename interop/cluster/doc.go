// Package cluster runs three nodes in network namespaces, and kills and partitions them under real
// clients of every door. See the Makefile.
package cluster
