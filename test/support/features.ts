/** The part of a template that asks for one of our features. */
export function annotated(name, value = 'true') {
  return { metadata: { annotations: { [`argoexec-ts/${name}`]: value } } };
}

/** A container's termination message, with T for each length of time. */
export function told(pod, container = 'main') {
  return pod.message(container).replaceAll(/\b(\d+m)?[\d.]+s\b/g, 'T');
}
