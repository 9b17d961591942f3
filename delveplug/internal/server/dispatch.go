package server

import (
	"fmt"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"reflect"
	"strings"
	"sync"
)

// serve answers one client until it goes. Package rpc's own server will not
// do: requests must start in order, and a panic in Delve must fail only its request.
func (s *Server) serve(conn net.Conn) {
	codec, client, gone := jsonrpc.NewServerCodec(conn), s.newService(), make(chan struct{})
	var sending sync.Mutex
	for !client.detached {
		var request rpc.Request
		if codec.ReadRequestHeader(&request) != nil {
			break
		}
		c := newCall(gone, func(out any, err error) {
			response := rpc.Response{ServiceMethod: request.ServiceMethod, Seq: request.Seq}
			if err != nil {
				response.Error = err.Error()
			}
			sending.Lock()
			defer sending.Unlock()
			_ = codec.WriteResponse(&response, out) // if the client has gone, the next read fails
		})
		go client.dispatch(request.ServiceMethod, codec.ReadRequestBody, c)
		<-c.started
	}
	close(gone)
	_ = codec.Close() // there is no one to tell
	switch {
	case client.detached:
		s.detach()
	case client.planted && s.shared:
		s.forgetClient()
	}
}

// dispatch calls a method. One that may take long is handed c, and any other a place for its result.
func (s *service) dispatch(name string, readArgument func(any) error, c *call) {
	defer func() {
		if cause := recover(); cause != nil {
			c.Return(nil, fmt.Errorf("internal error in Delve: %v", cause))
		}
	}()
	method := reflect.ValueOf(s).MethodByName(strings.TrimPrefix(name, "RPCServer."))
	if !method.IsValid() {
		c.Return(nil, fmt.Errorf("unknown method: %s", name))
		return
	}
	in := reflect.New(method.Type().In(0))
	if err := readArgument(in.Interface()); err != nil {
		c.Return(nil, fmt.Errorf("malformed request: %w", err))
		return
	}
	if method.Type().NumOut() == 0 {
		method.Call([]reflect.Value{in.Elem(), reflect.ValueOf(c)})
		return
	}
	out := reflect.New(method.Type().In(1).Elem())
	err, _ := method.Call([]reflect.Value{in.Elem(), out})[0].Interface().(error)
	c.Return(out.Interface(), err)
}

// A call is a request in progress, as Delve's methods want it.
type call struct {
	started chan struct{} // closed, by Delve or by Return, once the next request may be read
	gone    chan struct{} // closed when the client has gone
	reply   func(out any, err error)
}

func newCall(gone chan struct{}, reply func(any, error)) *call {
	return &call{make(chan struct{}), gone, reply}
}

func (c *call) SetupDoneChan() chan struct{}  { return c.started }
func (c *call) DisconnectChan() chan struct{} { return c.gone }

func (c *call) Return(out any, err error) {
	c.reply(out, err)
	select {
	case <-c.started:
	default:
		close(c.started)
	}
}
