// @ts-check
// The embedded database has one session, and a quota's grant must not wait for a long transaction
// to end. So an urgent statement runs inside whichever transaction is open. If it writes, it is also
// flushed to a redo file, and runs again should that transaction roll back or the process die.
import { protocol } from '@electric-sql/pglite';
import { Buffer } from 'node:buffer';
import { appendFileSync, fsyncSync, ftruncateSync, readFileSync } from 'node:fs';

/** @typedef {(replies: Uint8Array[]) => void} Answer */

/** The last message of a reply is ReadyForQuery, whose last byte is the session's state. */
const READY = 'Z\0\0\0\x05';
const [IDLE, IN_TRANSACTION] = [`${READY}I`, `${READY}T`];
const COMMITTED = `COMMIT\0${IDLE}`;
const WRITES = /\b(INSERT|UPDATE|DELETE)\b/i;
/** AuthenticationOk and ReadyForQuery. The session itself must not start twice. */
const GREETING = `R\0\0\0\x08\0\0\0\0${IDLE}`;

export class SharedSession {
  /** The end of the last reply. */
  #ending = IDLE;
  /** A transaction's first statement may be SET TRANSACTION, which nothing may precede. */
  #hasJustBegun = false;
  #hasRedo = true;
  /** @type {(() => void)[]} */
  #waitingForIdle = [];
  #execute;
  #redo;

  /**
   * @param {(message: Uint8Array) => Uint8Array} execute Runs one message of PostgreSQL's protocol
   * @param {{ path: string, descriptor: number }} redo The redo file, open for appending
   */
  constructor(execute, redo) {
    this.#execute = execute;
    this.#redo = redo;
    this.#settleRedo();
  }

  /** For a new connection, which must not inherit a dead one's transaction. */
  reset() {
    this.run([protocol.serialize.query('ROLLBACK')]);
    this.#query('DISCARD ALL');
  }

  /** @param {Uint8Array[]} messages */
  run(messages) {
    const wasIdle = this.#ending.endsWith(IDLE);
    const replies = this.#exchange(messages);
    this.#hasJustBegun = wasIdle;
    if (!this.#ending.endsWith(IDLE)) return replies;
    this.#settleRedo();
    for (const run of this.#waitingForIdle.splice(0)) run();
    return replies;
  }

  /**
   * @param {Uint8Array[]} messages One statement
   * @param {Answer} answer
   */
  runUrgently(messages, answer) {
    const first = Buffer.from(/** @type {Uint8Array} */ (messages[0]));
    const runAlone = () => answer(this.#exchange(messages));
    if (first[0] === 0) return answer([Uint8Array.from(Buffer.from(GREETING))]);
    if (this.#ending.endsWith(IDLE)) return runAlone();
    const replies = this.#runInsideTransaction(messages);
    if (!replies) return void this.#waitingForIdle.push(runAlone);
    if (WRITES.test(first.toString())) {
      const encoded = messages.map((message) => Buffer.from(message).toString('base64'));
      appendFileSync(this.#redo.descriptor, `${JSON.stringify(encoded)}\n`);
      fsyncSync(this.#redo.descriptor);
      this.#hasRedo = true;
    }
    answer(replies);
  }

  /**
   * Undefined if it cannot run there, or fails. The transaction is unharmed either way.
   * @param {Uint8Array[]} messages
   */
  #runInsideTransaction(messages) {
    if (this.#hasJustBegun || !this.#ending.endsWith(IN_TRANSACTION)) return undefined;
    this.#query('SAVEPOINT urgent');
    const replies = this.#exchange(messages);
    const hasWorked = this.#ending.endsWith(IN_TRANSACTION);
    this.#query(hasWorked ? 'RELEASE urgent' : 'ROLLBACK TO urgent; RELEASE urgent');
    return hasWorked ? replies : undefined;
  }

  /** Call it once no transaction is open. */
  #settleRedo() {
    if (!this.#hasRedo) return;
    if (this.#ending === COMMITTED) {
      // That commit may have been asynchronous. This one is not, and flushes the log behind it.
      this.#query(`SELECT pg_logical_emit_message(true, '', '')`);
    } else {
      this.#query('BEGIN');
      for (const messages of statementsIn(this.#redo.path)) this.#exchange(messages);
      this.#query('COMMIT');
      if (this.#ending !== COMMITTED) throw new Error(`${this.#redo.path} could not be replayed`);
    }
    ftruncateSync(this.#redo.descriptor);
    fsyncSync(this.#redo.descriptor);
    this.#hasRedo = false;
  }

  /** @param {string} text */
  #query(text) {
    this.#exchange([protocol.serialize.query(text)]);
  }

  /** @param {Uint8Array[]} messages */
  #exchange(messages) {
    const replies = messages.map((message) => this.#execute(message));
    const last = replies.findLast((reply) => reply.length > 0);
    if (last) this.#ending = String.fromCharCode(...last.subarray(-COMMITTED.length));
    return replies;
  }
}

/** @param {string} path */
function* statementsIn(path) {
  for (const line of readFileSync(path, 'utf8').split('\n')) {
    /** @type {string[]} */
    let encoded;
    try {
      encoded = JSON.parse(line);
    } catch {
      // Only the last line can be torn, and its statement was never answered.
      return;
    }
    yield encoded.map((message) => Buffer.from(message, 'base64'));
  }
}
