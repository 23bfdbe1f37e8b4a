import { DefaultCredentialsProvider } from '@alicloud/credentials';

/** Keeps its keys, and renews them before they expire. A module of its own, to load on first use. */
export const alibabaChain = DefaultCredentialsProvider.builder().build();
