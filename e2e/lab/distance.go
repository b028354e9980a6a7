package lab

import (
	"bytes"
	"net"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// Distant returns the cluster as seen over a link with this round-trip time. The link delays TCP, so handshakes pay
// for it too, and does not limit bandwidth. It lasts until the cluster stops.
func (c *Cluster) Distant(rtt time.Duration) (*Cluster, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c.space.onClose(listener.Close)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link(client, strings.TrimPrefix(c.Config.Host, "https://"), rtt)
		}
	}()
	config := rest.CopyConfig(c.Config)
	config.Host = "https://" + listener.Addr().String()
	return c.through(config)
}

func link(client net.Conn, address string, rtt time.Duration) {
	time.Sleep(rtt) // what the TCP handshake would have taken
	server, err := net.Dial("tcp", address)
	if err != nil {
		_ = client.Close()
		return
	}
	go copyLate(client, server, rtt/2)
	copyLate(server, client, rtt/2)
}

// copyLate delivers everything one delay after it was sent, and keeps reading meanwhile.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		sent    time.Time
		payload []byte
	}
	wire := make(chan packet, 1<<12)
	go func() {
		for p := range wire {
			time.Sleep(delay - time.Since(p.sent))
			// If the receiver is gone, the copy in the other direction finds out and closes the sender.
			_, _ = to.Write(p.payload)
		}
		_ = to.Close()
	}()
	defer close(wire)
	buffer := make([]byte, 1<<17)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		wire <- packet{time.Now(), bytes.Clone(buffer[:n])}
	}
}
