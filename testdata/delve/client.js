// Drives the adapter with Microsoft's test client:
//   node client.js PROGRAM SOURCE LINE
const { DebugClient } = require('@vscode/debugadapter-testsupport');

async function main(program, path, line) {
  const client = new DebugClient('camlscope', 'dlv', 'camlscope');
  await client.start(Number(process.env.PORT));
  await client.hitBreakpoint({ program }, { path, line: Number(line) });
  const [thread] = (await client.threadsRequest()).body.threads;
  const [frame] = (await client.stackTraceRequest({ threadId: thread.id })).body.stackFrames;
  const [scope] = (await client.scopesRequest({ frameId: frame.id })).body.scopes;
  const children = async (parent) => (await client.variablesRequest(parent)).body.variables;
  for (const argument of await children({ variablesReference: scope.variablesReference })) {
    console.log(`${frame.name} ${argument.name} = ${argument.value}`);
    for (const field of await children({ variablesReference: argument.variablesReference })) {
      console.log(`${field.evaluateName} = ${field.value}`);
    }
  }
  await client.stop();
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
