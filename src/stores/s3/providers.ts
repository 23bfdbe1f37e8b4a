// These are CommonJS packages: in the split bundle, `import()` of one gives no named exports.
export { fromHttp } from '@aws-sdk/credential-provider-http';
export { defaultProvider } from '@aws-sdk/credential-provider-node';
export { fromInstanceMetadata } from '@smithy/credential-provider-imds';
