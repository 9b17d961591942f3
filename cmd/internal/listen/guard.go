package listen

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// guard keeps the target's memory from other sites that the user has open. Such
// a site could point a name of its own at this address, so the Host must be ours.
func guard(next http.Handler, hosts []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !knownHost(r, hosts) {
			http.Error(w, "camlscope does not answer to this host name; use the address that it printed", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func knownHost(r *http.Request, hosts []string) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host == "localhost" || host != "" && slices.ContainsFunc(hosts, func(h string) bool { return strings.EqualFold(h, host) })
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip.IsLoopback() || local.AddrPort().Addr().Unmap() == ip
}
