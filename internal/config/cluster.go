package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/tlsfile"
)

// SecretVariable is the environment variable that holds the cluster secret. There
// is no flag for it, since any user of a machine can read a command line.
const SecretVariable = "TRIBUS_CLUSTER_SECRET"

const maxSecretFileBytes = 16 << 10

// Cluster makes a server one node of a cluster, if Node is set.
type Cluster struct {
	Node  string
	Peers map[string]peer.Address // with this node

	// Host and Port, if set, are where to listen in place of the node's own address.
	Host string
	Port Port

	// Secret is from the environment. SecretFile wins over it.
	Secret     string
	SecretFile string
	TLS        tlsfile.Paths
}

// ReadEnv takes the settings that have no flag from the environment.
func (c *Cluster) ReadEnv(getenv func(name string) string) { c.Secret = getenv(SecretVariable) }

func (c *Cluster) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Node, "node", c.Node, "run as the node of a cluster with this `name`")
	flags.Var((*peersValue)(&c.Peers), "peers", "every node, this one too, as a `list` of NAME=HOST[:PORT]; the port is 6222 unless given")
	flags.Var((*pathValue)(&c.SecretFile), "cluster-secret-file", "`file` with the secret that the nodes share (or set "+SecretVariable+")")
	flags.Var((*pathValue)(&c.TLS.Cert), "cluster-cert", "`file` with this node's certificate, in place of a secret")
	flags.Var((*pathValue)(&c.TLS.Key), "cluster-key", "`file` with that certificate's key")
	flags.Var((*pathValue)(&c.TLS.CA), "cluster-ca", "`file` with the authorities that sign the nodes' certificates")
	flags.StringVar(&c.Host, "cluster-host", c.Host, "`address` to listen on for other nodes (default: from this node's entry in --peers)")
	flags.Var(&c.Port, "cluster-port", "port to listen on for other nodes (default: from this node's entry in --peers)")
}

func (c *Cluster) validate() error {
	hasTLS := c.TLS != tlsfile.Paths{}
	if c.Node == "" {
		if len(c.Peers) > 0 || c.Host != "" || c.Port.Chosen || c.SecretFile != "" || hasTLS {
			return errors.New("--peers and the --cluster- flags need --node, the name of this node")
		}
		return nil
	}
	if err := peer.CheckName(c.Node); err != nil {
		return fmt.Errorf("--node: %w", err)
	}
	_, listed := c.Peers[c.Node]
	switch {
	case !listed:
		return fmt.Errorf("--peers must list every node, and lacks this one: add %s=HOST:PORT", c.Node)
	case c.Port.Chosen && c.Port.Number == 0:
		return errors.New("--cluster-port cannot be 0: the other nodes must know the port")
	case hasTLS && c.hasSecret():
		return fmt.Errorf("give the nodes either a secret (--cluster-secret-file or %s) or certificates, not both", SecretVariable)
	case hasTLS && (c.TLS.Cert == "" || c.TLS.Key == "" || c.TLS.CA == ""):
		return errors.New("--cluster-cert, --cluster-key and --cluster-ca must be given together")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Peers)) {
		if address := c.Peers[name]; !address.IsLoopback() && !c.secured() {
			return unsecured(fmt.Sprintf("node %s is at %s", name, address))
		}
	}
	return nil
}

func (c *Cluster) hasSecret() bool { return c.SecretFile != "" || c.Secret != "" }
func (c *Cluster) secured() bool   { return c.hasSecret() || c.TLS.Cert != "" }

func unsecured(what string) error {
	return fmt.Errorf("%s, which is not loopback, so the nodes must authenticate each other: give all of them one secret "+
		"with --cluster-secret-file or %s, or certificates with --cluster-cert, --cluster-key and --cluster-ca", what, SecretVariable)
}

// Secrets returns the lines of the secret, or nil if there is none. This node
// proves itself with the first, and accepts any of them from the others.
func (c *Cluster) Secrets() ([][]byte, error) {
	if !c.hasSecret() {
		return nil, nil
	}
	source, text := SecretVariable, c.Secret
	if c.SecretFile != "" {
		var err error
		source = "--cluster-secret-file"
		if text, err = readSecretFile(c.SecretFile); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	var secrets [][]byte
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if secret := []byte(strings.TrimSpace(line)); len(secret) > 0 {
			if err := peer.CheckSecret(secret); err != nil {
				return nil, fmt.Errorf("%s: %w", source, err)
			}
			secrets = append(secrets, secret)
		}
	}
	if secrets == nil {
		return nil, fmt.Errorf("%s: %w", source, peer.CheckSecret(nil))
	}
	return secrets, nil
}

// readSecretFile leaves the path out of its errors, in case it is the secret itself.
func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretFileBytes+1))
	if len(text) > maxSecretFileBytes {
		err = fmt.Errorf("the file has more than %d bytes", maxSecretFileBytes)
	}
	return string(text), err
}

// ListenPort returns the port on which the node listens for the others.
func (c *Cluster) ListenPort() Port {
	return Port{Number: cmp.Or(c.Port.Number, c.Peers[c.Node].Port), Chosen: true}
}

// listenHost never looks up the node's own name, which may not resolve yet.
func (c *Cluster) listenHost(doorsHost string) (netip.Addr, error) {
	addr, known := c.Peers[c.Node].IP()
	if c.Host != "" || !known {
		host := cmp.Or(c.Host, doorsHost)
		var err error
		if addr, err = resolve(host); err != nil {
			return addr, fmt.Errorf("host %q, on which to listen for other nodes, is not an IP address or a known name: %w", host, err)
		}
		if c.Host == "" && addr.IsLoopback() { // That is for the doors. Other machines must get in here.
			addr = netip.IPv4Unspecified()
		}
	}
	if !addr.IsLoopback() && !c.secured() {
		return addr, unsecured("this node would listen for the others on " + addr.String())
	}
	return addr, nil
}

type peersValue map[string]peer.Address

func (p *peersValue) Set(text string) error {
	peers := maps.Collect(maps.All(*p))
	for _, item := range splitList(text) {
		name, where, found := strings.Cut(item, "=")
		if !found {
			return fmt.Errorf("%q is not written as NAME=HOST:PORT", item)
		}
		address, err := peer.ParseAddress(where)
		if err = cmp.Or(peer.CheckName(name), err); err != nil {
			return err
		}
		for other, taken := range peers {
			switch {
			case strings.EqualFold(other, name):
				return fmt.Errorf("node %s is listed twice", name)
			case taken == address:
				return fmt.Errorf("nodes %s and %s both have the address %s", other, name, address)
			}
		}
		peers[name] = address
	}
	*p = peers
	return nil
}

func (p *peersValue) String() string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(*p)) {
		items = append(items, name+"="+(*p)[name].String())
	}
	return strings.Join(items, ",")
}

func (*peersValue) Type() string { return "list" }
