import type { LanguageModelV4 } from "@ai-sdk/provider";
import { messageOf, RuntimeError } from "../../support/errors.ts";
import { didYouMean } from "../../support/suggest.ts";
import { providersOf, unknownProvider } from "../config/providers.ts";
import { type Environment, readAddress, readHeaders, readSecret } from "../config/references.ts";
import type { Configuration, ModelProfile, Provider } from "../config/schema.ts";
import type { ModelAdapter, ModelNeeds } from "./adapter.ts";
import { DRIVERS, type Endpoint } from "./drivers.ts";
import type { ModelReference } from "./schema.ts";
import { streamReply } from "./stream.ts";

function profileOf(config: Configuration, reference: ModelReference): ModelProfile {
  if (!("ref" in reference)) return reference;
  const { models = {} } = config;
  const profile = Object.hasOwn(models, reference.ref) ? models[reference.ref] : undefined;
  if (profile) return { ...profile, options: { ...profile.options, ...reference.options } };
  const hint =
    didYouMean(reference.ref, Object.keys(models)) || `; define it under "models" in agent-runtime.config.yaml`;
  throw new RuntimeError("invalid_config", `unknown model profile "${reference.ref}"${hint}`);
}

function providerOf(config: Configuration, name: string): Provider {
  const providers = providersOf(config);
  const provider = providers.get(name);
  if (!provider) throw new RuntimeError("invalid_config", unknownProvider(name, providers));
  return provider;
}

function endpointOf(config: Configuration, name: string, env: Environment): Endpoint {
  const provider = providerOf(config, name);
  const { keyVariable, urlVariable, defaultURL = "" } = DRIVERS[provider.driver];
  const owner = `the provider "${name}"`;
  const key = provider.apiKey ?? (keyVariable ? { env: keyVariable } : undefined);
  const address = provider.baseURL ?? (urlVariable && env[urlVariable] ? { env: urlVariable } : defaultURL);
  return {
    ...provider,
    name,
    baseURL: readAddress(address, env, `the address of ${owner}`),
    apiKey: key && readSecret(key, env, `the API key of ${owner}`),
    headers: provider.headers && readHeaders(provider.headers, env, owner),
  };
}

function* lackingCapabilities({ model, capabilities = {} }: ModelProfile, needs: ModelNeeds): Generator<string> {
  if (needs.tools && capabilities.tools === false) yield `the profile of ${model} says that it cannot call tools`;
  if (needs.structuredOutput && capabilities.structuredOutput === false) {
    yield `the profile of ${model} says that it cannot follow an outputSchema`;
  }
  if ((needs.maxOutputTokens ?? 0) > (capabilities.maxOutputTokens ?? Infinity)) {
    yield `maxOutputTokens is ${needs.maxOutputTokens}, but the profile of ${model} allows ${capabilities.maxOutputTokens}`;
  }
}

/** The models of a configuration. A provider's package is loaded by its first call. */
export function configuredModels(config: Configuration, env: Environment = process.env): ModelAdapter {
  const loaded = new Map<string, { endpoint: Endpoint; model: Promise<LanguageModelV4> }>();
  return {
    describe(reference) {
      const { provider, model } = profileOf(config, reference);
      return { provider, model };
    },

    problems(needs) {
      try {
        const profile = profileOf(config, needs.model);
        if (needs.offline) providerOf(config, profile.provider);
        else endpointOf(config, profile.provider, env);
        return [...lackingCapabilities(profile, needs)];
      } catch (error) {
        return [messageOf(error)];
      }
    },

    async generate(request) {
      const profile = profileOf(config, request.model);
      const { model } = loaded.getOrInsertComputed(`${profile.provider}/${profile.model}`, () => {
        const endpoint = endpointOf(config, profile.provider, env);
        return { endpoint, model: DRIVERS[endpoint.driver].load({ ...endpoint, fetch }, profile.model) };
      });
      return streamReply(await model, request, profile);
    },
  };
}
