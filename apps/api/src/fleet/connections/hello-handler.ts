import { Injectable } from '@nestjs/common';
import {
  MAX_UNAPPLIED_REASON_LENGTH,
  PROTOCOL_VERSION,
  policySchema,
  readKnownPart,
  type Hello,
  type Policy,
  type Unapplied,
} from '@spillway/contracts';
import { assertMayUsePolicy, mayUsePolicy, type Actor } from '../../access';
import { PolicyCatalog, PolicyDeclarations } from '../../policies';
import { FleetRoster } from '../instances/roster';
import { ConnectionRefused, toRefusal } from './connection-refused';

export interface DeclaredPolicies {
  readonly policies: Policy[];
  readonly notCreated: Unapplied[];
}

/** Trying again will not help with these, so someone must see them. */
const LASTING: ConnectionRefused['kind'][] = ['unsupportedProtocol', 'forbidden', 'badMessage'];

/** Decides whether an instance that has said hello may join, and creates the policies that it brings. */
@Injectable()
export class HelloHandler {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly declarations: PolicyDeclarations,
    private readonly roster: FleetRoster,
  ) {}

  /** Rejects with a Refusal. */
  async declare(hello: Hello, actor: Actor): Promise<DeclaredPolicies> {
    try {
      assertProtocol(hello);
      for (const { name } of hello.policies) assertMayUsePolicy(actor, name);
      const declared = this.read(hello);
      await this.declarations.declare(declared.policies, actor, hello.service);
      return declared;
    } catch (error) {
      const { kind, message } = toRefusal(error);
      if (LASTING.includes(kind)) {
        const known = hello.policies.flatMap(({ name }) =>
          mayUsePolicy(actor, name) ? (this.catalog.state.get(name)?.policy ?? []) : [],
        );
        this.roster.refuse(this.roster.join(hello, known, actor), message);
      }
      throw error;
    }
  }

  /** A newer SDK may declare more than this server knows. The server's version wins in any case. */
  private read(hello: Hello): DeclaredPolicies {
    const declared: DeclaredPolicies = { policies: [], notCreated: [] };
    for (const input of hello.policies) {
      const code = readKnownPart(policySchema, input);
      const server = this.catalog.state.get(input.name)?.policy;
      if (code.value) declared.policies.push(code.value);
      else if (server) declared.policies.push({ ...server, secretKeys: input.secretKeys === true });
      else {
        const reason = `the server cannot read its declaration, and may need an upgrade (${code.fault})`;
        declared.notCreated.push({
          policy: input.name,
          reason: reason.slice(0, MAX_UNAPPLIED_REASON_LENGTH),
        });
      }
    }
    return declared;
  }
}

function assertProtocol({ protocol }: Hello): void {
  if (protocol === PROTOCOL_VERSION) return;
  const older = protocol < PROTOCOL_VERSION ? '@spillway/sdk in this service' : 'the server';
  throw new ConnectionRefused(
    'unsupportedProtocol',
    `Upgrade ${older}: the SDK speaks protocol ${protocol}, and the server ${PROTOCOL_VERSION}`,
  );
}
