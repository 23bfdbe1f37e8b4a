/** By the start of a region's name. */
const PARTITIONS = [
  ['cn-', 'amazonaws.com.cn', 'api.amazonwebservices.com.cn'],
  ['eusc-', 'amazonaws.eu', 'api.amazonwebservices.eu'],
  ['us-iso-', 'c2s.ic.gov', 'api.aws.ic.gov'],
  ['us-isob-', 'sc2s.sgov.gov', 'api.aws.scloud'],
  ['us-isof-', 'csp.hci.ic.gov', 'api.aws.hci.ic.gov'],
  ['eu-isoe-', 'cloud.adc-e.uk', 'api.cloud-aws.adc-e.uk'],
] as const;

/** The domains that a region's services are under. */
export function awsPartition(region: string): { domain: string; dualStackDomain: string } {
  const [, domain = 'amazonaws.com', dualStackDomain = 'api.aws'] =
    PARTITIONS.find(([start]) => region.startsWith(start)) ?? [];
  return { domain, dualStackDomain };
}
