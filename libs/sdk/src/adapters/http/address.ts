import ipaddr from 'ipaddr.js';

/** What one home or office is commonly given, so a client cannot dodge a limit within it. */
export const DEFAULT_IPV6_SUBNET = 56;

/** Also as a dual-stack socket shows it, and with the port that some proxies append. */
const IPV4 = /^(?:::ffff:)?(\d+\.\d+\.\d+\.\d+)(?::\d+)?$/;
const BRACKETED_IPV6 = /^\[(.+)\](?::\d+)?$/;
const ZONE = /%.*/;
/** Mapped and NAT64 addresses, where one subnet would be every IPv4 client at once. */
const IPV4_CARRIERS = ['::ffff:0:0/96', '64:ff9b::/96'].map((cidr) => ipaddr.IPv6.parseCIDR(cidr));

/** The key of a client's address: an IPv4 address or an IPv6 subnet, however either is written. */
export function addressKey(
  address: string | undefined,
  ipv6Subnet: number = DEFAULT_IPV6_SUBNET,
): string {
  if (!address) {
    throw new TypeError(
      'Spillway: the client has no address: trust the proxy in front, or give a `key`',
    );
  }
  if (!address.includes(':')) return address;
  const ipv4 = IPV4.exec(address)?.[1];
  if (ipv4) return ipv4;

  const bare = (BRACKETED_IPV6.exec(address)?.[1] ?? address).replace(ZONE, '');
  // A proxy may forward a word, such as "unknown", in place of an address.
  if (!ipaddr.IPv6.isValid(bare)) return address;
  const parsed = ipaddr.IPv6.parse(bare);
  if (IPV4_CARRIERS.some((range) => parsed.match(range))) {
    return parsed.toByteArray().slice(-4).join('.');
  }
  const mask = ipaddr.IPv6.subnetMaskFromPrefixLength(ipv6Subnet).parts;
  const subnet = new ipaddr.IPv6(parsed.parts.map((part, index) => part & mask[index]!));
  return `${subnet.toRFC5952String()}/${ipv6Subnet}`;
}
